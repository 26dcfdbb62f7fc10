import type { KubeObject } from '../../kube/kinds.ts';
import type { Infer } from '../../util/prune.ts';

export const DUMP_VERSION = 2;

const LOG_NAME = { namespace: 'string', pod: 'string', container: 'string', previous: 'boolean' } as const;

/** What `dump` learnt that its objects cannot show. Each `key` is a `lookupKey`. */
export const DUMP_NOTES = {
  version: 'number',
  /** Lists that were read whole, so that an empty one is known to be empty. */
  complete: ['string'],
  absent: ['string'],
  failed: [{ key: 'string', reason: 'string' }],
  refusals: [{ key: 'string', step: 'string', by: 'string', name: 'string', message: 'string' }],
  /** Each is a `LogFinding`, under its `findingKey`. */
  logs: [
    {
      key: 'string',
      read: [LOG_NAME],
      unread: [{ namespace: 'string', pod: 'string', reason: 'string' }],
      error: { log: LOG_NAME, at: 'number', text: 'string', about: 'string', level: 'string', savedClass: 'string' },
      lastMention: 'string',
      gist: 'string',
      lastMentionIn: LOG_NAME,
      lastMentionAt: 'number',
      reachesBackTo: 'number',
    },
  ],
} as const;

export type DumpNotes = Infer<typeof DUMP_NOTES>;

/** An ordinary List, which other tools can read too. */
export interface DumpFile {
  readonly apiVersion: 'v1';
  readonly kind: 'List';
  readonly capturedAt: string;
  readonly graceguard: DumpNotes;
  readonly items: readonly KubeObject[];
}
