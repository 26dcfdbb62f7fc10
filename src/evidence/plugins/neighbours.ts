// What else is wrong around a stuck pod whose own Events name no culprit.

import { controllerOf, identityOf, isTerminating, nameOf, type Pod } from '../../kube/kinds.ts';
import { containersOf, deletionOf, isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { itemsIn } from '../../kube/view.ts';
import { indexBy, unique } from '../../util/collections.ts';
import { MINUTE } from '../../util/time.ts';
import { onceFor } from '../cache.ts';
import { loggedErrorIn, type ReportedError, sharedErrorsOf } from '../objects/reported-errors.ts';
import type { PodFacts } from '../pods/gather.ts';
import { podsOnNode } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';
import { sourcesOf } from '../storage/storage.ts';
import { storageWordsOf } from './backend.ts';
import { questionAbout } from './faulty.ts';
import { projectWordsIn } from './node-plugin.ts';

const MAX_WITNESSES = 8;

export interface Neighbours {
  /** The node's DaemonSet pods that are not Ready. */
  readonly down: readonly Pod[];
  /** The node's pods that keep a private copy of the host's mounts. */
  readonly holders: readonly Pod[];
  /** The node's other pods that are well past their grace period. */
  readonly stuck: readonly Pod[];
  /** The servers of the pod's storage that are not Ready, on any node. */
  readonly servers: readonly Pod[];
  readonly nodeErrors: readonly ReportedError[];
  /** A DaemonSet's pod on the node that logs an error about this pod. */
  readonly witness?: { readonly pod: Pod; readonly error: ReportedError } | undefined;
}

/** The folders under which a runtime mounts a pod's namespaces and root file systems. */
const HOST_ROOTS = /^\/((var\/)?run(\/netns)?|var(\/lib(\/docker|\/containerd)?)?)?\/?$/;

function copiesHostMounts({ spec }: Pod): boolean {
  const roots = spec?.volumes?.filter(({ hostPath }) => HOST_ROOTS.test(hostPath?.path ?? '')) ?? [];
  return containersOf(spec)
    .flatMap(({ volumeMounts = [] }) => volumeMounts)
    .some(({ name, mountPropagation = 'None' }) => mountPropagation === 'None' && roots.some((to) => to.name === name));
}

/** No I/O passes through these parts of a storage system. */
const NOT_A_SERVER = /csi|plugin|provisioner|operator|controller|exporter|dashboard|\bui\b/;

function mayBeServerDown(pod: Pod): boolean {
  return !isPodReady(pod) && !isFinished(pod) && !NOT_A_SERVER.test(nameOf(pod)) && controllerOf(pod)?.kind !== 'Job';
}

async function serversDown({ pod, claims }: PodFacts, { view }: Reader): Promise<Pod[]> {
  const words = sourcesOf(pod, claims).flatMap(storageWordsOf);
  if (words.length === 0) return [];
  const byWord = await onceFor(view, 'unready servers', async () =>
    indexBy(itemsIn(await view.list('Pod')).filter(mayBeServerDown), (each) =>
      projectWordsIn(`${each.metadata.namespace} ${nameOf(each)}`),
    ),
  );
  // A client may be named after the storage too. The pods of one owner have the same peers.
  return onceFor(view, `servers ${words} for ${controllerOf(pod)?.uid ?? identityOf(pod)}`, () =>
    unique(words.flatMap((word) => byWord.get(word) ?? [])).filter((each) => !isPeer(each, pod)),
  );
}

function isPeer(other: Pod, pod: Pod): boolean {
  const owner = controllerOf(pod)?.uid;
  return identityOf(other) === identityOf(pod) || (owner !== undefined && controllerOf(other)?.uid === owner);
}

async function witnessAmong(daemons: readonly Pod[], facts: PodFacts, reader: Reader): Promise<Neighbours['witness']> {
  const { object, aliases } = questionAbout(facts.pod, facts.claims);
  for (const pod of daemons.slice(0, MAX_WITNESSES)) {
    const { error } = (await reader.logs?.({ object, aliases, writers: [pod] })) ?? {};
    if (error?.about === 'object' && error.level === 'error') return { pod, error: loggedErrorIn(error, facts.now) };
  }
  return undefined;
}

/** It reads widely, so it is for a file. */
export async function gatherNeighbours(facts: PodFacts, reader: Reader): Promise<Neighbours> {
  const [{ pod, node, now }, { view }] = [facts, reader];
  const others = itemsIn(await podsOnNode(node?.name ?? '', view)).filter(
    (each) => identityOf(each) !== identityOf(pod),
  );
  const daemons = others.filter((each) => controllerOf(each)?.kind === 'DaemonSet');
  const isOverdue = (each: Pod): boolean =>
    Boolean(each.metadata.deletionGracePeriodSeconds) && now - (deletionOf(each, now)?.deadline ?? now) > 2 * MINUTE;
  return {
    down: daemons.filter((each) => !isPodReady(each) && !isTerminating(each)),
    holders: others.filter((each) => !isFinished(each) && copiesHostMounts(each)),
    stuck: others.filter(isOverdue),
    servers: await serversDown(facts, reader),
    nodeErrors: node?.object ? await sharedErrorsOf(node.object, view) : [],
    witness: await witnessAmong(daemons, facts, reader),
  };
}
