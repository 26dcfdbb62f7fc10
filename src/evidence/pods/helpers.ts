// What must answer before a Terminating pod can go: a plugin, a storage server, a provider, or its own containers.

import { controllerOf, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import type { ClusterView } from '../../kube/view.ts';
import { controllerManagers } from '../finalizers/work.ts';
import { gatherStoragePods, lookUpProvider } from '../plugins/backend.ts';
import { type FaultyPlugin, gatherFaultyPlugin, questionAbout } from '../plugins/faulty.ts';
import { gatherNeighbours, type Neighbours } from '../plugins/neighbours.ts';
import type { Plugin } from '../plugins/node-plugin.ts';
import type { Reader } from '../reader.ts';
import { devicesOf, sourcesOf } from '../storage/storage.ts';
import type { PodFacts } from './gather.ts';
import { loggedErrors } from './logged-errors.ts';
import type { Placement } from './placement.ts';
import { podsOfWorkload, workloadOf } from './pods-of.ts';

export interface HelperNeeds {
  /** The plugins that may be at fault, the likeliest first. */
  readonly plugins?: readonly Plugin[];
  /** So may the drivers of its devices. */
  readonly devices?: boolean;
  readonly storagePods?: boolean;
  readonly isUnmounting?: boolean;
  /** These two are read only from a file. */
  readonly neighbours?: boolean;
  readonly collector?: boolean;
  readonly provider?: boolean;
  /** The container that does not end. */
  readonly container?: string;
  readonly peers?: boolean;
}

export interface Helpers extends FaultyPlugin {
  readonly storagePods?: readonly Placement[];
  readonly neighbours?: Neighbours;
  readonly provider?: Workload;
  readonly quorum?: { readonly workload: Workload; readonly peers: readonly Pod[] };
}

async function gatherQuorum(pod: Pod, view: ClusterView): Promise<Helpers['quorum']> {
  const { kind, name } = controllerOf(pod) ?? {};
  // A StatefulSet that was deleted leaves only its pods.
  const gone = kind === 'StatefulSet' ? { kind, metadata: { namespace: pod.metadata.namespace, name } } : undefined;
  const workload = (await workloadOf(pod, view)) ?? gone;
  const pods = workload && (await podsOfWorkload(workload.kind ?? '', workload, view));
  if (!workload || pods?.state !== 'found') return undefined;
  return { workload, peers: pods.value.filter((each) => nameOf(each) !== nameOf(pod) && !isFinished(each)) };
}

export async function gatherHelpers(facts: PodFacts, needs: HelperNeeds, reader: Reader): Promise<Helpers> {
  const [{ pod, claims }, { view }] = [facts, reader];
  if (needs.provider) {
    const provider = await lookUpProvider(pod.spec?.nodeName ?? '', view);
    return { provider, logged: await loggedErrors({ object: pod, writers: provider ? [provider] : [] }, reader) };
  }
  if (needs.container)
    return {
      quorum: needs.peers ? await gatherQuorum(pod, view) : undefined,
      logged: await loggedErrors({ object: pod, writers: [pod], containers: [needs.container] }, reader),
    };
  if (needs.collector)
    return { logged: await loggedErrors({ object: pod, writers: await controllerManagers(view) }, reader) };
  const node = needs.storagePods && facts.node?.object;
  const storagePods = node ? await gatherStoragePods(sourcesOf(pod, claims), node, pod, view) : [];
  if (storagePods.length > 0) return { storagePods };
  const { drivers = [], uids = [] } = needs.devices ? await devicesOf(pod, view) : {};
  const plugins = [...(needs.plugins ?? []), ...drivers.map((name) => ({ type: 'DRA', name }) as const)];
  const question = { ...questionAbout(pod, claims), isUnmounting: needs.isUnmounting };
  const faulty = await gatherFaultyPlugin(plugins, { ...question, aliases: [...question.aliases, ...uids] }, reader);
  return needs.neighbours ? { ...faulty, neighbours: await gatherNeighbours(facts, reader) } : faulty;
}
