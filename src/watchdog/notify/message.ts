// What a notification says, whatever its format.

import { type Diagnosis, type Step, step } from '../../explain/explanation.ts';
import { stepsOfGroup } from '../../explain/keep-data.ts';
import { describeOutage, isMassOutage, type NodeCountLookup } from '../../gate/decisions/outage.ts';
import { isTerminating, kindKey, typeNameOf } from '../../kube/kinds.ts';
import { whyCommand } from '../../kube/kubectl.ts';
import { objectIn } from '../../kube/view.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { plural, sanitize } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import type { Stuck } from '../stuck.ts';
import type { Entry } from './incident-state.ts';
import { MASS_OUTAGE, OVERFLOW } from './incidents.ts';

const MAX_OBJECTS = 20;
const DOWN_IN_TITLE = 2;
const FORBIDDEN = "Not removed (forbidden): the watchdog may not delete pods. Set the chart's watchdog.removal.";
const NOUNS: Readonly<Record<string, string>> = {
  Pod: 'pod',
  PersistentVolumeClaim: 'PVC',
  Namespace: 'namespace',
  Node: 'node',
  PersistentVolume: 'PV',
  VolumeAttachment: 'VolumeAttachment',
  CustomResourceDefinition: 'CRD',
};

const DESCRIBED = [
  'apiVersion',
  'kind',
  'namespace',
  'name',
  'uid',
  'node',
  'cause',
  'forceDelete',
  'summary',
] as const;
type Described = Pick<Diagnosis, (typeof DESCRIBED)[number]>;

/** This is also the `json` format, so its fields are a contract. */
export interface Message {
  readonly version: 1;
  readonly status: 'stuck' | 'cleared';
  readonly cluster: string;
  readonly incident: string;
  readonly openedAt: string;
  readonly title: string;
  readonly summary: string;
  /** The workloads that are short of ready pods, each as a phrase. */
  readonly down?: readonly string[];
  /** Why graceguard has not removed the pods, or that it will. */
  readonly removal?: string | undefined;
  readonly count: number;
  readonly causes: Readonly<Record<string, number>>;
  readonly objects: readonly (Described & { readonly stuckSince: string; readonly risks: readonly string[] })[];
  readonly nextSteps: readonly Step[];
}

export function commandToExplain({ apiVersion, kind, namespace, name, cause }: Diagnosis): string {
  if (cause === 'ghost') return whyCommand(namespace, '--all-kinds');
  const type = kindKey({ apiVersion, kind }) === 'PersistentVolumeClaim' ? 'pvc' : typeNameOf({ apiVersion, kind });
  return whyCommand(namespace, `${type}/${name}`);
}

function ghostNodeOf({ subject }: Entry): string | undefined {
  return subject.startsWith('ghost/') ? sanitize(subject.slice('ghost/'.length)) : undefined;
}

function placeOf(subject: string): string {
  if (subject === MASS_OUTAGE) return 'in a mass outage';
  if (subject === OVERFLOW) return 'in other places';
  if (subject === 'admission') return 'because of an admission webhook or policy';
  if (subject.startsWith('kind/')) return `among the cluster's ${sanitize(subject.slice('kind/'.length))} objects`;
  return `${subject.startsWith('node/') ? 'on' : 'in'} ${sanitize(subject).replace('/', ' ')}`;
}

/** The namespaces in which this account may not delete pods. */
type Barred = ReadonlySet<string | undefined>;

function removalOf(
  members: readonly Stuck[],
  nodeCount: NodeCountLookup | undefined,
  barred: Barred,
): string | undefined {
  const nodes = nodeCount && objectIn(nodeCount);
  if (nodes && isMassOutage(nodes)) return describeOutage(nodes);
  const pods = members.filter(({ tracked }) => tracked.kind === 'Pod');
  const texts = pods.map(({ refusal, diagnosis }) => {
    if ((!refusal || refusal.code === 'too-early') && barred.has(diagnosis.namespace)) return FORBIDDEN;
    if (refusal?.code === 'too-early') return 'Automatic removal waits until watchdog.resolve.after has passed.';
    if (refusal?.code === 'disabled') return refusal.text;
    return refusal ? `Not removed (${refusal.code}): ${refusal.text}` : 'Automatic removal is due.';
  });
  return unique(texts).slice(0, 2).join(' ') || undefined;
}

function headOf(status: Message['status'], { cluster, subject, openedAt }: Entry, title: string) {
  return {
    version: 1,
    status,
    cluster: sanitize(cluster),
    incident: sanitize(subject),
    openedAt: formatTime(openedAt),
    title: `[${sanitize(cluster)}] ${title}`,
  } as const;
}

/** `members` must not be empty. */
export function stuckMessage(
  entry: Entry,
  members: readonly Stuck[],
  nodeCount: NodeCountLookup | undefined,
  barred: Barred = new Set(),
): Message {
  // An exclusive pod comes first, because a wrong step for it can start two copies.
  const rank = ({ tracked, diagnosis }: Stuck): number => (tracked.kind === 'Pod' ? Number(!diagnosis.exclusive) : 2);
  const sorted = members.toSorted((a, b) => rank(a) - rank(b) || a.since - b.since);
  const { diagnosis: first, tracked } = sorted[0] as Stuck;
  const amounts = [...groupBy(sorted, (each) => each.tracked.kind)].map(([kind, all]) =>
    plural(all.length, NOUNS[kind] ?? `${sanitize(kind)} object`),
  );
  const causes = [...groupBy(sorted, ({ diagnosis }) => diagnosis.cause)].map(([cause, all]) => [cause, all.length]);
  const verdict = tracked.kind === 'Pod' ? ` A force delete of ${sanitize(first.name)} is ${first.forceDelete}.` : '';
  const down = unique(sorted.flatMap(({ diagnosis }) => diagnosis.down ?? []));
  const more = down.length > DOWN_IN_TITLE ? `, and ${plural(down.length - DOWN_IN_TITLE, 'more workload')}` : '';
  const lead = down.length > 0 ? `${down.slice(0, DOWN_IN_TITLE).join(', ')}${more}: ` : '';
  const state = sorted.some((each) => isTerminating(each.tracked.object)) ? 'stuck in Terminating' : 'stuck';
  // One out-of-service taint removes the pods of every member, so the first step protects all their data.
  const steps = stepsOfGroup(
    sorted.map(({ diagnosis }) => diagnosis),
    first.nextSteps,
    first,
  );
  const ghostNode = ghostNodeOf(entry);
  const title = `${lead}${amounts.join(', ')} ${state} ${placeOf(entry.subject)}`;
  return {
    ...headOf('stuck', entry, ghostNode ? `Two copies: a deleted pod still runs on node ${ghostNode}` : title),
    summary: first.summary + (ghostNode ? '' : verdict),
    ...(down.length > 0 && { down: down.slice(0, MAX_OBJECTS) }),
    removal: ghostNode ? undefined : removalOf(sorted, nodeCount, barred),
    count: members.length,
    causes: Object.fromEntries(causes),
    objects: sorted.slice(0, MAX_OBJECTS).map(({ diagnosis, since, risks }) => ({
      ...(Object.fromEntries(DESCRIBED.map((key) => [key, diagnosis[key]])) as Described),
      stuckSince: formatTime(since),
      risks,
    })),
    nextSteps: [...steps, step('inspect', 'See the evidence', commandToExplain(first))],
  };
}

export function clearedMessage(entry: Entry): Message {
  const [place, node] = [placeOf(entry.subject), ghostNodeOf(entry)];
  return {
    ...headOf(
      'cleared',
      entry,
      node ? `Cleared: two copies on node ${node}` : `Cleared: stuck in Terminating ${place}`,
    ),
    summary: node
      ? `Node ${node} no longer reports a deleted pod running beside its replacement. ` +
        'If both wrote to one volume, check the data.'
      : `Nothing is stuck ${place} any more. Other problems get their own messages.`,
    count: 0,
    causes: {},
    objects: [],
    nextSteps: [],
  };
}
