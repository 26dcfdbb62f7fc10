// What must answer before a Terminating pod can go: a plugin, a storage server, a provider, or its own containers.

import { nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import type { LogQuestion } from '../../kube/logs.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import { loggedErrorIn, type ReportedError } from '../objects/reported-errors.ts';
import { gatherStoragePods, lookUpProvider } from '../plugins/backend.ts';
import { gatherPlugin, type Plugin, type PluginFacts } from '../plugins/node-plugin.ts';
import type { Reader } from '../reader.ts';
import { sourcesOf } from '../storage/storage.ts';
import type { PodFacts } from './gather.ts';
import type { Placement } from './placement.ts';
import { podsOfWorkload, workloadOf } from './pods-of.ts';

export interface HelperNeeds {
  /** The plugins that may be at fault, the likeliest first. */
  readonly plugins?: readonly Plugin[];
  readonly storagePods?: boolean;
  readonly provider?: boolean;
  /** The container that does not end. */
  readonly container?: string;
  readonly peers?: boolean;
}

export interface Helpers {
  readonly plugin?: PluginFacts;
  readonly storagePods?: readonly Placement[];
  readonly provider?: Workload;
  readonly quorum?: { readonly workload: Workload; readonly peers: readonly Pod[] };
  /** The latest error in the log of the one that is at fault. */
  readonly logged?: readonly ReportedError[];
}

const MAX_PLUGINS = 3;

/** A driver knows the pod by its UID, and a volume by its PV or its handle. */
function aliasesOf({ pod, claims }: PodFacts): string[] {
  const volumes = claims.flatMap(({ volume }) => objectIn(volume) ?? []);
  return [pod.metadata.uid, ...volumes.flatMap((each) => [nameOf(each), each.spec?.csi?.volumeHandle])].filter(
    (name) => name !== undefined,
  );
}

/** Of several plugins, the one that is down or that logs an error. */
async function gatherFaultyPlugin(plugins: readonly Plugin[], facts: PodFacts, reader: Reader): Promise<Helpers> {
  const all = await Promise.all(
    plugins.slice(0, MAX_PLUGINS).map(async (each) => {
      const plugin = await gatherPlugin(each, facts.pod, reader.view);
      const writers = plugin.pod?.spec?.nodeName ? [plugin.pod] : [];
      return { plugin, logged: await loggedErrors({ object: facts.pod, writers, aliases: aliasesOf(facts) }, reader) };
    }),
  );
  const isDown = ({ pod, daemonSet }: PluginFacts): boolean => (pod ? !isPodReady(pod) : daemonSet !== undefined);
  return all.find(({ plugin, logged }) => logged.length > 0 || isDown(plugin)) ?? all[0] ?? {};
}

async function gatherQuorum(pod: Pod, view: ClusterView): Promise<Helpers['quorum']> {
  const workload = await workloadOf(pod, view);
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
  const storagePods = needs.storagePods ? await gatherStoragePods(sourcesOf(pod, claims), view) : [];
  return storagePods.length > 0 ? { storagePods } : gatherFaultyPlugin(needs.plugins ?? [], facts, reader);
}

/** The latest error that the log has on the object, if a log can be read. */
export async function loggedErrors(question: LogQuestion, { logs, view }: Reader): Promise<ReportedError[]> {
  const error = question.writers.length > 0 ? (await logs?.(question))?.error : undefined;
  return error ? [loggedErrorIn(error, view.now())] : [];
}
