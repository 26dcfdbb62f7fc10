// The incidents that have been announced, as they are kept on the Lease for the next leader.

import { NOTIFY_FORMATS, type NotifyFormat } from '../../policy/format.ts';
import { unlessThrown } from '../../util/errors.ts';
import { prune } from '../../util/prune.ts';
import { formatTime, parseTime } from '../../util/time.ts';

const VERSION = 1;
const ENTRY = {
  subject: 'string',
  cluster: 'string',
  urlFromEnv: 'string',
  format: 'string',
  openedAt: 'time',
  nodes: ['string'],
} as const;

/** Where messages go. It holds the name of the variable, never the URL. */
export interface Destination {
  readonly urlFromEnv: string;
  readonly format: NotifyFormat;
}

export interface Entry extends Destination {
  readonly subject: string;
  /** As it was announced: Alertmanager knows an alert by its labels. */
  readonly cluster: string;
  readonly openedAt: number;
  /** For an incident that spans many nodes: some of them, which must be checked before it clears. */
  nodes?: readonly string[] | undefined;
}

export function writeIncidentState(entries: readonly Entry[]): string {
  const incidents = entries.map((entry) => prune({ ...entry, openedAt: formatTime(entry.openedAt) }, ENTRY));
  return JSON.stringify({ version: VERSION, incidents });
}

/** Undefined for a text that this version cannot read. Announcing again is safer than guessing. */
export function readIncidentState(text: string): Entry[] | undefined {
  const raw = unlessThrown(() => JSON.parse(text));
  const state = prune(raw, { version: 'number', incidents: [ENTRY] } as const);
  if (state?.version !== VERSION) return undefined;
  return state.incidents?.flatMap(({ subject, cluster, urlFromEnv, nodes, ...rest }) => {
    const [format, openedAt] = [NOTIFY_FORMATS.find((name) => name === rest.format), parseTime(rest.openedAt)];
    if (!subject || cluster === undefined || !urlFromEnv || !format || openedAt === undefined) return [];
    return { subject, cluster, urlFromEnv, format, openedAt, ...(nodes && { nodes }) };
  });
}
