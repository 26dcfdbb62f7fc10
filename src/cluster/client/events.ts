import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { backoff } from '../../util/backoff.ts';
import { mask } from '../../util/mask/mask.ts';
import { truncate } from '../../util/text.ts';
import { formatTime, SECOND } from '../../util/time.ts';
import { type Api, statusOf } from './api.ts';
import { pathOf } from './paths.ts';

export const MESSAGE_LENGTH = 1024;
const ATTEMPTS = 4;

export interface EventDraft {
  readonly about: Partial<Record<'apiVersion' | 'kind' | 'namespace' | 'name' | 'uid', string>>;
  /** `Warning` unless given. */
  readonly type?: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
  /** Drafts about one object with the same reason and topic are one Event, whichever replica writes them. */
  readonly topic: string;
  /** How often it has happened, as far as the writer knows. */
  readonly count?: number;
}

export function eventName({ about, reason, topic }: EventDraft): string {
  const identity = JSON.stringify([about.kind, about.namespace, about.name, about.uid, reason, topic]);
  const stem =
    (about.name ?? '')
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 60)
      .replace(/^-|-$/g, '') || 'object';
  return `${stem}.${createHash('sha256').update(identity).digest('hex').slice(0, 16)}`;
}

/** Creates the Event, or brings it up to date. Callers decide how often. */
export async function writeEvent(api: Api, draft: EventDraft): Promise<void> {
  const { about, type = 'Warning', reason, count = 1 } = draft;
  // Events about a Node, a PV or a Namespace go in `default`.
  const [namespace, name] = [about.namespace ?? 'default', eventName(draft)];
  const now = formatTime(api.clock.now());
  const message = truncate(mask(draft.message), MESSAGE_LENGTH);
  const latest = { message, lastTimestamp: now, ...(count > 1 && { count }) };
  const body = {
    metadata: { name },
    involvedObject: about,
    type,
    reason,
    count,
    firstTimestamp: now,
    ...latest,
    source: { component: 'graceguard' },
    reportingComponent: 'graceguard',
    reportingInstance: hostname(),
  };
  try {
    await api.send({ method: 'POST', path: pathOf('Event', namespace), body });
  } catch (error) {
    if (statusOf(error) !== 409) throw error;
    await api.send({ method: 'PATCH', path: pathOf('Event', namespace, name), body: latest });
  }
}

/** Retries, for an Event that records a write. Its name is fixed, so writing it twice is harmless. */
export async function writeEventPersistently(api: Api, draft: EventDraft): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await writeEvent(api, draft);
    } catch (error) {
      const status = statusOf(error) ?? 0;
      if (attempt === ATTEMPTS || (status >= 400 && status < 500 && status !== 429)) throw error;
      await api.clock.sleep(backoff(attempt, SECOND, 4 * SECOND));
    }
  }
}
