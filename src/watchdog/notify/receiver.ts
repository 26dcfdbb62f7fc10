import { isMassOutage, type NodeCount } from '../../gate/decisions/outage.ts';
import { type Found, objectIn } from '../../kube/view.ts';
import { backoff } from '../../util/backoff.ts';
import { unique } from '../../util/collections.ts';
import { hostIn } from '../../util/proxy/proxy.ts';
import { SingleFlight } from '../../util/single-flight.ts';
import { MINUTE, SECOND } from '../../util/time.ts';
import type { Aftermath } from '../aftermath.ts';
import { type Context, stillCurrent } from '../context.ts';
import { barredNamespaces } from '../remover.ts';
import type { Stuck } from '../stuck.ts';
import { deliver } from './deliver.ts';
import { FORMATS } from './formats.ts';
import type { Destination, Entry } from './incident-state.ts';
import { incidentsOf, MASS_OUTAGE, OVERFLOW } from './incidents.ts';
import { clearedMessage, type Message, stuckMessage } from './message.ts';

/** With the pauses below, the last attempt is made ten to twenty minutes after the first. */
const ATTEMPTS = 12;
const LONGEST_PAUSE = 5 * MINUTE;
/** For an incident on many nodes: how many are checked before it clears. */
const MAX_NODES = 20;

interface Incident extends Entry {
  announced: boolean;
  /** When the last leader last renewed, until we have checked that the incident is still the same one. */
  inheritedAt?: number | undefined;
  /** Set once it has to be cleared, whatever is stuck there now. */
  over?: boolean;
  /** Of the message that is being tried. `dueAt` is on the monotonic clock. */
  sending: { readonly status: Message['status']; failures: number; dueAt: number };
}

interface Round {
  /** Those whose policy names this receiver. */
  readonly stuck: readonly Stuck[];
  /** Nothing that is stuck is missing from `stuck`. */
  readonly complete: boolean;
  /** Whether to drop an incident with no message, because its objects are now in a dry run. */
  readonly silenced: (subject: string) => boolean;
  readonly aftermath: Aftermath;
}

function attemptsAt(status: Message['status'], dueAt: number): Incident['sending'] {
  return { status, failures: 0, dueAt };
}

/**
 * For a policy that gives no name. Pods reach the API server at the same address in most clusters, and Alertmanager
 * would merge their alerts, so there the UID of kube-system is added.
 */
async function defaultClusterName({ api, newView }: Context): Promise<string> {
  const url = new URL(api.server);
  if (hostIn(url) !== process.env.KUBERNETES_SERVICE_HOST) return url.host;
  const uid = objectIn(await newView().get('Namespace', 'kube-system'))?.metadata.uid;
  return uid ? `${url.host}/${uid.slice(0, 8)}` : url.host;
}

export interface Receiver {
  /** What the next leader must not announce again. A dry run leaves nothing, or it would silence a real message. */
  announced(): Entry[];
  inherit(entry: Entry, inheritedAt: number | undefined): void;
  update(round: Round): void;
  readonly flight: SingleFlight;
}

/** The incidents of one receiver, real or in a dry run. Each receiver goes at its own pace. */
export function createReceiver(
  context: Context,
  { urlFromEnv, format }: Destination,
  dryRun: boolean,
  save: () => Promise<void>,
): Receiver {
  const { clock, recheck, metrics, log } = context;
  const destination = { urlFromEnv, format };
  const incidents = new Map<string, Incident>();
  const repeatAfter =
    FORMATS[format].repeats && !dryRun ? { sent: Math.min(recheck, MINUTE), dropped: LONGEST_PAUSE } : undefined;
  const flight = new SingleFlight(log);
  let nodeCount: Found<NodeCount> | undefined;

  async function update(round: Round): Promise<void> {
    const isCurrent = stillCurrent(context);
    const wanted = await wantedIncidents(round.stuck);
    for (const [subject, [first]] of wanted) if (!incidents.has(subject)) await openIncident(subject, first);
    for (const incident of [...incidents.values()]) {
      const members = await membersOf(incident, wanted, round);
      if (!isCurrent()) return;
      if (members) await advance(incident, members, round);
    }
  }

  async function advance(incident: Incident, members: readonly Stuck[], round: Round): Promise<void> {
    if (round.complete) checkInherited(incident, members);
    if (members.length > 0 && !incident.over) await announce(incident, members);
    else if (round.complete) await clear(incident, round.silenced(incident.subject));
  }

  /** The incident's stuck objects or, once they are gone, what they left behind. Undefined if unknown. */
  async function membersOf(
    incident: Incident,
    wanted: ReadonlyMap<string, Stuck[]>,
    round: Round,
  ): Promise<Stuck[] | undefined> {
    const { subject, announced, over } = incident;
    const members = wanted.get(subject) ?? [];
    if (subject === MASS_OUTAGE || subject === OVERFLOW) await noteNodes(incident, members);
    if (members.length > 0 || !round.complete || !announced || over || (!dryRun && round.silenced(subject)))
      return members;
    const nodes = subject.startsWith('node/') ? [subject.slice('node/'.length)] : (incident.nodes ?? []);
    return round.aftermath(nodes.filter((node) => !wanted.has(`node/${node}`)));
  }

  /** The subject of such an incident names no node, so the next leader needs them on the Lease. */
  async function noteNodes(incident: Incident, members: readonly Stuck[]): Promise<void> {
    const known = incident.nodes ?? [];
    incident.nodes = unique([...known, ...members.flatMap(({ root }) => root.node ?? [])]).slice(0, MAX_NODES);
    if (incident.announced && !dryRun && incident.nodes.length > known.length) await save();
  }

  async function openIncident(subject: string, first: Stuck | undefined): Promise<void> {
    const cluster = first?.settings.clusterName ?? (await defaultClusterName(context));
    const entry = { ...destination, subject, cluster, openedAt: clock.now() };
    incidents.set(subject, { ...entry, announced: false, sending: attemptsAt('stuck', 0) });
  }

  /** The nodes are counted only when the answer could change a message. */
  async function wantedIncidents(stuck: readonly Stuck[]): Promise<Map<string, Stuck[]>> {
    const open = new Map([...incidents].map(([subject, { openedAt }]) => [subject, openedAt]));
    const sort = (): Map<string, Stuck[]> => {
      const massOutage = nodeCount ? isMassOutage(nodeCount.value) : open.has(MASS_OUTAGE);
      return incidentsOf(stuck, { open, massOutage, now: clock.now() });
    };
    const news = [...sort()].flatMap(([subject, members]) => (open.has(subject) ? [] : members));
    if (news.length > 0 || open.has(MASS_OUTAGE)) {
      const since = news.reduce((last, { examinedAt }) => Math.max(last, examinedAt), clock.monotonic() - recheck);
      const counted = await context.nodeCount(since);
      if (counted.state === 'found') nodeCount = counted;
    }
    return sort();
  }

  /** If every object was deleted after the last leader's final renewal, the old incident is over and this is new. */
  function checkInherited(incident: Incident, members: readonly Stuck[]): void {
    const { inheritedAt, subject } = incident;
    // An outage goes on evicting pods, so new pods do not make it a new outage.
    const canEnd = inheritedAt !== undefined && subject !== MASS_OUTAGE;
    if (canEnd && members.every(({ deletedAt }) => deletedAt > inheritedAt)) incident.over = true;
    incident.inheritedAt = undefined;
  }

  async function announce(incident: Incident, members: readonly Stuck[]): Promise<void> {
    if (clock.monotonic() < incident.sending.dueAt) return;
    const isCurrent = stillCurrent(context);
    const barred = dryRun ? undefined : await barredNamespaces(context, members);
    if (!isCurrent()) return;
    // A count that was taken for an earlier message may be long out of date.
    const current = !incident.announced || incidents.has(MASS_OUTAGE);
    const message = stuckMessage(incident, members, current ? nodeCount : undefined, barred);
    const outcome = await send(incident, message);
    if (outcome === 'later') return;
    incident.sending = attemptsAt('stuck', clock.monotonic() + (repeatAfter?.[outcome] ?? Number.POSITIVE_INFINITY));
    if (outcome !== 'sent' || incident.announced) return;
    incident.announced = true;
    await record(message);
  }

  async function clear(incident: Incident, silenced: boolean): Promise<void> {
    incident.over = true;
    if (incident.sending.status !== 'cleared') incident.sending = attemptsAt('cleared', 0);
    if (clock.monotonic() < incident.sending.dueAt) return;
    const message = clearedMessage(incident);
    const outcome = incident.announced && (dryRun || !silenced) ? await send(incident, message) : 'dropped';
    if (outcome === 'later') return;
    incidents.delete(incident.subject);
    await (outcome === 'sent' ? record(message) : save());
  }

  async function send({ sending, subject }: Incident, message: Message): Promise<'sent' | 'later' | 'dropped'> {
    const failure = dryRun ? undefined : await deliver(destination, message, clock.now());
    if (!failure) return 'sent';
    const { error, final, retryAfter = 0 } = failure;
    metrics.notificationFailures.inc();
    sending.failures++;
    const fields = { incident: subject, kind: sending.status, ...destination, attempt: sending.failures, error };
    if (final || sending.failures >= ATTEMPTS) {
      log.error(fields, 'notification given up');
      return 'dropped';
    }
    log.warn(fields, 'notification failed; it will be tried again');
    const pause = Math.max(Math.min(retryAfter, LONGEST_PAUSE), backoff(sending.failures, SECOND, LONGEST_PAUSE));
    sending.dueAt = clock.monotonic() + pause;
    return 'later';
  }

  /** It is recorded after it is sent: a crash in between repeats a message, where the other order would lose one. */
  async function record({ status: kind, incident, title, count }: Message): Promise<void> {
    await save();
    metrics.notifications.inc({ kind, dry_run: String(dryRun) });
    const fields = { incident, kind, title, count, ...destination, dryRun };
    log.info(fields, dryRun ? 'would notify' : 'notified');
  }

  return {
    announced: () => [...incidents.values()].filter(({ announced }) => announced && !dryRun),
    inherit(entry, inheritedAt) {
      const sending = attemptsAt('stuck', FORMATS[format].repeats ? 0 : Number.POSITIVE_INFINITY);
      incidents.set(entry.subject, { ...entry, announced: true, inheritedAt, sending });
    },
    update: (round) => flight.startIfIdle(() => update(round)),
    flight,
  };
}
