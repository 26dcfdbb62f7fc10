// What happened to the objects of an answer, and when. It takes only what the diagnosis has already read.
import { everyGraph } from '../../diagnosis/blocker.ts';
import { failingConditions, reportedErrorIn } from '../../evidence/objects/reported-errors.ts';
import { type Answer, type Diagnosis, evidence } from '../../explain/explanation.ts';
import { type Occurrence, occurrenceOf } from '../../kube/event.ts';
import {
  type CustomObject,
  identityOf,
  isKind,
  type KubeObject,
  labelOfObject,
  type Node,
  nameOf,
  ofKind,
  type Pod,
} from '../../kube/kinds.ts';
import { leaseState, NODE_LEASES, readyCondition } from '../../kube/nodes/node.ts';
import { deletionOf } from '../../kube/pods/pod.ts';
import { groupBy, unique, uniqueBy } from '../../util/collections.ts';
import { listNames, truncate } from '../../util/text.ts';
import { formatDuration, formatTime, parseTime, SECOND } from '../../util/time.ts';

const LONGEST_TEXT = 300;
/** No Kubernetes time has a year of five digits, though a grace period can reach one. */
const END_OF_TIME = Date.UTC(10_000, 0);

export interface Moment {
  readonly at: number;
  /** The objects that it happened to. */
  readonly about: string;
  readonly text: string;
}

/** One without a time is left out. */
type Dated = readonly [at: number | undefined, text: string];

function deletionMoments(object: KubeObject, now: number): Dated[] {
  const deletion = deletionOf(object, now);
  if (!deletion) return [];
  const { began, deadline } = deletion;
  const grace = `The grace period of ${formatDuration(deadline - began)} ${deadline > now ? 'will end' : 'ended'}`;
  return [
    [began, 'Deletion requested'],
    [deadline > began ? deadline : undefined, grace],
  ];
}

function containerMoments({ status }: Pod): Dated[] {
  return (status?.containerStatuses ?? []).map(({ name, state }) => [
    parseTime(state?.terminated?.finishedAt),
    `Container ${name} exited with code ${state?.terminated?.exitCode}`,
  ]);
}

function conditionMoments(object: CustomObject): Dated[] {
  return failingConditions(object).map(({ changedAt, heading, message }) => [
    changedAt,
    `Condition ${heading}${message && `: ${message}`}`,
  ]);
}

/** A node that has been Ready since before the trouble began is no part of it. */
function nodeMoments(node: Node, lease: KubeObject | undefined, since: number, now: number): Dated[] {
  const { status, reason, lastTransitionTime } = readyCondition(node) ?? {};
  const changed = parseTime(lastTransitionTime);
  const hasLapsed = isKind(lease, 'Lease') && leaseState(lease, now) === 'lapsed';
  return [
    [hasLapsed ? parseTime(lease.spec?.renewTime) : undefined, 'Last renewal of its lease'],
    [
      status !== 'True' || (changed ?? 0) >= since ? changed : undefined,
      `Ready became ${status}${reason ? ` (${reason})` : ''}`,
    ],
    ...(node.spec?.taints ?? []).map(
      ({ key, effect, timeAdded }): Dated => [parseTime(timeAdded), `Taint ${key}:${effect} added`],
    ),
  ];
}

function eventMoment(event: Occurrence, now: number): Dated {
  const { reason, count, firstAt, lastAt } = event;
  // This leaves out what a probe or a hook printed.
  const { message } = reportedErrorIn(event, now);
  const repeats = count > 1 ? ` (${count} times, last at ${formatTime(lastAt)})` : '';
  return [count > 1 ? firstAt : lastAt, `Event ${reason}${repeats}${message && `: ${message}`}`];
}

function verdictMoments({ stuck, stuckAt, error }: Diagnosis, began: number): Dated[] {
  // A wait with no recorded start has a made-up `stuckAt`, soon after 1970.
  const isDated = stuckAt !== undefined && stuckAt >= began;
  return [
    [isDated ? stuckAt : undefined, stuck ? 'Counts as stuck from here' : 'Will count as stuck'],
    [error?.at, `Last error (${error?.class}, from ${error?.source})${error?.text ? `: ${error.text}` : ''}`],
  ];
}

/** Oldest first. What happened to several objects in one second is one moment. */
export function timelineOf(graphs: readonly Answer[], read: readonly KubeObject[], now: number): Moment[] {
  // Some lists have only metadata, so an object's copies are merged.
  const copies = groupBy(read, identityOf);
  const find = (apiVersion: string, kind: string, name: string, namespace?: string): KubeObject => {
    const stub = { apiVersion, kind, metadata: { name, namespace } };
    return Object.assign(stub, ...(copies.get(identityOf(stub)) ?? []));
  };
  const events = groupBy(
    uniqueBy(ofKind(read, 'Event'), identityOf).map(occurrenceOf),
    ({ about }) => `${about.kind}/${about.namespace ?? ''}/${about.name}`,
  );
  // A ghost has left the API, and its name may be another pod's by now.
  const diagnoses = everyGraph(graphs).flatMap(({ diagnosis }) => (diagnosis.cause === 'ghost' ? [] : diagnosis));
  const subjects = new Map(
    diagnoses.map((each) => [find(each.apiVersion, each.kind, each.name, each.namespace), each]),
  );
  const nodes = unique(diagnoses.flatMap(({ node }) => node ?? [])).map((name) => find('v1', 'Node', name));
  const objects = uniqueBy([...subjects.keys(), ...nodes], identityOf);
  const since = objects.reduce((first, each) => Math.min(first, deletionOf(each, now)?.began ?? first), now);

  const momentsOf = (object: KubeObject): Dated[] => {
    const { namespace = '', uid, creationTimestamp } = object.metadata;
    const diagnosis = subjects.get(object);
    const own = (events.get(`${object.kind}/${namespace}/${nameOf(object)}`) ?? [])
      // A kubelet gives its Node's name in place of a UID.
      .filter(({ about }) => !about.uid || !uid || about.uid === uid || about.uid === about.name)
      .filter(({ warning, lastAt }) => warning || lastAt >= since);
    const changes = isKind(object, 'Node')
      ? nodeMoments(object, find('coordination.k8s.io/v1', 'Lease', nameOf(object), NODE_LEASES), since, now)
      : (isKind(object, 'Pod') ? containerMoments(object) : conditionMoments(object)).filter(([at = 0]) => at >= since);
    return [
      ...deletionMoments(object, now),
      ...changes,
      ...own.map((event) => eventMoment(event, now)),
      ...(diagnosis ? verdictMoments(diagnosis, parseTime(creationTimestamp) ?? Date.UTC(2000, 0)) : []),
    ];
  };
  const moments = objects.flatMap((object) =>
    momentsOf(object).flatMap(([at, text]) =>
      at && at < END_OF_TIME ? { at: Math.floor(at / SECOND) * SECOND, about: labelOfObject(object), text } : [],
    ),
  );
  return [...groupBy(moments, ({ at, text }) => `${at} ${text}`).values()]
    .map((alike) => {
      const { at, text } = alike[0] as Moment;
      const about = listNames(alike.map((each) => each.about));
      return { at, about, text: truncate(evidence(about, text).text, LONGEST_TEXT) };
    })
    .sort((a, b) => a.at - b.at);
}
