import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { Judgement } from '../admission/judge.ts';
import { lineOf } from '../admission/response.ts';
import { type Api, statusOf } from '../cluster/client/api.ts';
import { type EventDraft, eventName, writeEvent } from '../cluster/client/events.ts';
import { actsOnParent, metadataOf, type Request } from '../kube/admission/request.ts';
import { KINDS, type Kind } from '../kube/kinds.ts';
import type { Finding } from '../rules/finding.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { Repeats } from '../util/repeats.ts';
import { MINUTE } from '../util/time.ts';
import { TokenBucket } from '../util/token-bucket.ts';
import type { WebhookMetrics } from './metrics.ts';

const REPEAT_AFTER = 5 * MINUTE;
const MAX_REMEMBERED = 2000;
const MAX_QUEUED = 100;
const REASONS = { deny: 'RequestDenied', warn: 'RequestWarned', audit: 'RequestAudited', off: '' } as const;

export type Recorder = (request: Request, judgement: Judgement) => void;

function draftOf(request: Request, finding: Finding, uid: string | undefined): EventDraft {
  const { kind, namespace, name, user, operation } = request;
  const { generateName } = metadataOf(request);
  // A create that is denied gets a new UID on each try, and a generated name changes too.
  const refusedCreate = operation === 'CREATE' && !actsOnParent(request) && finding.action === 'deny';
  const identity = refusedCreate ? { name: generateName ?? name } : { name, uid };
  return {
    about: { apiVersion: KINDS[kind as Kind]?.apiVersion, kind, namespace, ...identity },
    reason: REASONS[finding.action],
    message: `${lineOf(finding)} (requested by ${user.username})`,
    topic: finding.rule,
  };
}

/** Turns findings into Events, because Argo CD and Flux show no warnings. A request never waits for one. */
export function eventRecorder(api: Api, metrics: WebhookMetrics, log: Logger): Recorder {
  const recent = new LRUCache<string, { count: number; writtenAt: number }>({ max: MAX_REMEMBERED });
  const queue = pLimit(1);
  const rate = new TokenBucket(2, 20);
  const repeats = new Repeats();

  async function write(draft: EventDraft): Promise<void> {
    await sleep(rate.reserve(), undefined, { ref: false });
    try {
      await writeEvent(api, draft);
      metrics.events.inc({ result: 'written' });
      repeats.clear();
    } catch (error) {
      metrics.events.inc({ result: 'failed' });
      log[repeats.levelFor(`${statusOf(error)}`)](
        { error: messageOf(error) },
        'could not record a finding as an Event',
      );
    }
  }

  function enqueue(draft: EventDraft): void {
    const key = eventName(draft);
    const seen = recent.get(key) ?? { count: 0, writtenAt: Number.NEGATIVE_INFINITY };
    seen.count++;
    if (api.clock.monotonic() - seen.writtenAt < REPEAT_AFTER) return;
    if (queue.pendingCount >= MAX_QUEUED) {
      metrics.events.inc({ result: 'dropped' });
      return;
    }
    seen.writtenAt = api.clock.monotonic();
    recent.set(key, seen);
    void queue(() => write({ ...draft, count: seen.count }));
  }

  return (request, { findings, settings, uid }) => {
    if (request.dryRun || !settings.events) return;
    for (const finding of findings)
      if (finding.enforced === 'warn' || finding.enforced === 'deny') enqueue(draftOf(request, finding, uid));
  };
}
