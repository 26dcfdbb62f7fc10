// What holds one object, and how that becomes its diagnosis.

import type { Controller } from '../../evidence/controllers/controller.ts';
import type { Reach } from '../../impact/types.ts';
import { type KubeObject, kindKey, labelOfObject, nameOf } from '../../kube/kinds.ts';
import type { ClusterView, Probe } from '../../kube/view.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { sanitize } from '../../util/text.ts';
import { earliest, formatDuration, parseTime } from '../../util/time.ts';
import { cleaned } from '../pods/diagnose.ts';
import type { Cause, Chain, Diagnosis, DiagnosisSettings, Evidence, Step } from '../types.ts';

export interface ChainContext {
  /** It must be a memo. */
  readonly view: ClusterView;
  readonly probe?: Probe | undefined;
  /** The policy can differ from one object to the next. */
  readonly settingsFor: (object: KubeObject) => DiagnosisSettings | Promise<DiagnosisSettings>;
  /** How far the impact model reads for a disk warning. The default is `disks`. */
  readonly reach?: Reach | undefined;
  /** Takes a node as about to be drained. */
  readonly drain?: boolean | undefined;
}

export interface Tracer extends ChainContext {
  /** Explains each, leaving out any that is already on the way here. */
  readonly follow: (holders: readonly KubeObject[]) => Promise<Chain[]>;
}

export interface Hold {
  readonly cause: Cause;
  readonly summary: string;
  readonly evidence?: readonly Evidence[];
  readonly steps?: readonly Step[];
  readonly heldBy?: readonly Chain[];
  readonly controller?: Controller | undefined;
  /** For a wait that is no deletion: when it began, or 0 where that is not known. */
  readonly since?: number | undefined;
  /** Completes "TYPE/NAME ...", for a wait that is no deletion. */
  readonly state?: string;
  /** It is late only once something in `heldBy` is. */
  readonly onlyWaits?: boolean;
  readonly pending?: boolean;
  readonly signature?: string;
  readonly down?: readonly string[];
}

export const NOT_HELD: Hold = {
  cause: 'not-terminating',
  summary: 'Nothing has asked for its deletion, and nothing holds it up.',
};

export function withEvidence(
  hold: Hold,
  evidence: readonly Evidence[],
  first: Pick<Hold, 'evidence' | 'steps'> = {},
): Hold {
  const steps = hold.steps?.length ? [...(first.steps ?? []), ...hold.steps] : [];
  return { ...hold, evidence: [...(first.evidence ?? []), ...(hold.evidence ?? []), ...evidence], steps };
}

export function isPending({ pending, diagnosis }: Chain): boolean {
  return Boolean(pending) || diagnosis.stuck;
}

/** An object that waits only for pods that are still within their grace is not stuck, however long that takes. */
function stuckTime(
  began: number | undefined,
  { onlyWaits, heldBy = [] }: Hold,
  stuckAfter: number,
): number | undefined {
  const own = began === undefined ? undefined : began + stuckAfter;
  if (!onlyWaits || heldBy.length === 0) return own;
  const first = earliest(
    heldBy.map(({ diagnosis }) => (diagnosis.cause === 'not-terminating' ? own : diagnosis.stuckAt)),
  );
  return first === undefined ? undefined : Math.max(first, own ?? first);
}

function stateOf(hold: Hold, deletedAt: number | undefined, stuckAt: number | undefined, now: number): string {
  const stuck = stuckAt !== undefined && now >= stuckAt;
  if (deletedAt === undefined)
    return hold.state ?? (hold.heldBy?.length ? `waits for ${stuck ? 'a stuck' : 'a'} pod` : 'is not terminating');
  const age = formatDuration(now - deletedAt);
  if (stuck) return `is stuck, ${age} after its deletion`;
  const outlook =
    hold.onlyWaits || stuckAt === undefined
      ? 'is still waiting'
      : `counts as stuck in ${formatDuration(stuckAt - now)}`;
  return `has been terminating for ${age}, and ${outlook}`;
}

export async function chainOf(object: KubeObject, hold: Hold, { view, settingsFor }: ChainContext): Promise<Chain> {
  const { heldBy = [], evidence = [], steps = [], cause, controller, signature } = hold;
  const { namespace, uid, deletionTimestamp } = object.metadata;
  const now = view.now();
  const deletedAt = deletionTimestamp === undefined ? undefined : (parseTime(deletionTimestamp) ?? now);
  const stuckAt = stuckTime(deletedAt ?? hold.since, hold, (await settingsFor(object)).stuckAfter);
  const stuck = stuckAt !== undefined && now >= stuckAt;
  const inherited =
    steps.length > 0 ? steps : (heldBy.find(({ diagnosis }) => diagnosis.stuck)?.diagnosis.nextSteps ?? []);
  const diagnosis: Diagnosis = {
    ...{ apiVersion: object.apiVersion ?? '', kind: object.kind ?? '', namespace, name: nameOf(object), uid },
    ...{ node: undefined, stuck, stuckAt, cause, controller },
    forceDelete: 'useless',
    verdict: 'A force delete removes neither a finalizer nor a pod.',
    containersStopped: heldBy.length > 0 && heldBy.every((each) => each.diagnosis.containersStopped),
    exclusive: heldBy.some((each) => each.diagnosis.exclusive),
    headline: sanitize(`${labelOfObject(object)} ${stateOf(hold, deletedAt, stuckAt, now)}`),
    summary: sanitize(hold.summary),
    down: unique([...(hold.down ?? []), ...heldBy.flatMap((each) => each.diagnosis.down ?? [])]),
    ...cleaned(
      uniqueBy(evidence, ({ text }) => text),
      inherited,
    ),
  };
  const pending = hold.pending ?? (deletedAt !== undefined || hold.since !== undefined || heldBy.some(isPending));
  return { diagnosis, heldBy, ownSteps: steps.length > 0, pending, signature };
}

export function keyOfChain({ diagnosis: { apiVersion, kind, namespace, name, cause, uid } }: Chain): string {
  // A ghost's name may have gone to its successor.
  return `${kindKey({ apiVersion, kind })}/${namespace}/${cause === 'ghost' ? uid : name}`;
}

/** Leaves out each chain that is shown under another. Of objects that wait for each other, the first stays. */
export function withoutNested(chains: readonly Chain[]): Chain[] {
  const below = (chain: Chain): string[] => chain.heldBy.flatMap((each) => [keyOfChain(each), ...below(each)]);
  const [nested, kept] = [new Set<string>(), new Set<Chain>()];
  for (const { chain, keys } of chains
    .map((chain) => ({ chain, keys: below(chain) }))
    .sort((a, b) => b.keys.length - a.keys.length)) {
    if (nested.has(keyOfChain(chain))) continue;
    kept.add(chain);
    for (const key of keys) nested.add(key);
  }
  return chains.filter((chain) => kept.has(chain));
}

/** Each object once: the named one first, and then what holds it. */
export function everyChain(chains: readonly Chain[]): Chain[] {
  const all = new Map<string, Chain>();
  const visit = (chain: Chain): void => {
    if (!all.has(keyOfChain(chain))) all.set(keyOfChain(chain), chain);
    chain.heldBy.forEach(visit);
  };
  chains.forEach(visit);
  return [...all.values()];
}
