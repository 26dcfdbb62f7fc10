import type { Tracked } from '../cluster/client/watch.ts';
import type { Cause } from '../diagnosis/types.ts';
import type { Answer, Diagnosis } from '../explain/explanation.ts';
import type { PodRefusal } from '../gate/decisions/pod.ts';
import { kindKey, typeNameOf } from '../kube/kinds.ts';
import type { Resolution } from '../policy/policy.ts';
import type { WatchdogSettings } from '../policy/settings.ts';

/** The latest result for a stuck object. Times are on the API server's clock unless noted. */
export interface Stuck {
  readonly tracked: Tracked;
  readonly diagnosis: Diagnosis;
  /** The diagnosis of the stuck pod that blocks it, or of what blocks a cluster-scoped object. Otherwise its own. */
  readonly root: Diagnosis;
  readonly settings: WatchdogSettings;
  readonly dryRun: boolean;
  readonly since: number;
  /** When it began to be deleted, or 0 if nobody has deleted it. */
  readonly deletedAt: number;
  readonly notifyAt: number;
  readonly risks: readonly string[];
  /** Why a pod is not taken to the gate. */
  readonly refusal?: PodRefusal | undefined;
  /** On the monotonic clock. */
  readonly examinedAt: number;
}

/** An override that may apply, and would make this a dry run, is taken to apply. */
export function settingsOf({ settings, undecided }: Resolution): Pick<Stuck, 'settings' | 'dryRun'> {
  const mayBeDry = undecided.some(({ mode, watchdog }) => watchdog?.dryRun ?? mode === 'audit');
  return { settings: settings.watchdog, dryRun: settings.watchdog.dryRun || mayBeDry };
}

const NODE_IS_DOWN: readonly Cause[] = [
  'node-unreachable',
  'node-not-ready',
  'node-fenced',
  'node-gone',
  'never-evicted',
  'volume-attached',
];

export function waitsForDownNode({ root }: Stuck): boolean {
  return NODE_IS_DOWN.includes(root.cause);
}

function stuckPodIn({ diagnosis, heldBy }: Answer): Diagnosis | undefined {
  if (kindKey(diagnosis) === 'Pod') return diagnosis.stuck ? diagnosis : undefined;
  return heldBy.map(stuckPodIn).find(Boolean);
}

/** A CRD or a PV has no namespace or node, so it joins the incident of what blocks it. */
function placedIn({ diagnosis, heldBy }: Answer): Diagnosis {
  const placed = diagnosis.namespace ?? diagnosis.node ?? kindKey(diagnosis) === 'Namespace';
  const holder = placed ? undefined : heldBy.find((each) => each.diagnosis.stuck);
  return holder ? placedIn(holder) : diagnosis;
}

export function rootOf(graph: Answer): Diagnosis {
  return stuckPodIn(graph) ?? placedIn(graph);
}

/** Where the repair is to be made. Objects with one subject are one incident. */
export function incidentKeyOf(diagnosis: Diagnosis): string {
  const { cause, node, namespace, name } = diagnosis;
  if (cause === 'ghost') return `ghost/${node}`;
  if (cause === 'admission-blocked') return 'admission';
  if (node && !(namespace && cause === 'finalizer')) return `node/${node}`;
  return namespace || kindKey(diagnosis) === 'Namespace'
    ? `namespace/${namespace ?? name}`
    : `kind/${typeNameOf(diagnosis)}`;
}
