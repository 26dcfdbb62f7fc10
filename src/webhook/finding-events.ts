import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { Judgement } from '../admission/judge.ts';
import { lineOf } from '../admission/response.ts';
import { type Api, statusOf } from '../cluster/client/api.ts';
import { type EventDraft, eventName, writeEvent } from '../cluster/client/events.ts';
import { TokenBucket } from '../daemon/token-bucket.ts';
import { actsOnParent, metadataOf, type Request, targetOf } from '../kube/admission/request.ts';
import { KINDS, type Kind } from '../kube/kinds.ts';
import type { Finding } from '../rules/finding.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { Repeats } from '../util/repeats.ts';
import { sanitize } from '../util/text.ts';
import { MINUTE } from '../util/time.ts';
import type { WebhookMetrics } from './metrics.ts';

const REPEAT_AFTER = 5 * MINUTE;
const MAX_REMEMBERED = 2000;
const MAX_QUEUED = 100;
const MAX_QUEUED_USES = 1000;
const BREAK_GLASS = 'BreakGlassUsed';
const REASONS = { deny: 'RequestDenied', warn: 'RequestWarned', audit: 'RequestAudited', off: '' } as const;

/** `bypassed` are the rules that the request got past by break glass. */
type EventRecorder = (request: Request, judgement: Judgement, bypassed: readonly string[]) => void;

function subjectOf(request: Request, uid: string | undefined, isRefused: boolean): EventDraft['about'] {
  const { kind, namespace, name, operation, object, oldObject } = request;
  const apiVersion = actsOnParent(request) ? KINDS[kind as Kind]?.apiVersion : (object ?? oldObject)?.apiVersion;
  // A create that is denied gets a new UID on each try, and a generated name changes too.
  const refusedCreate = operation === 'CREATE' && !actsOnParent(request) && isRefused;
  const identity = refusedCreate ? { name: metadataOf(request).generateName ?? name } : { name, uid };
  return { apiVersion: apiVersion ?? KINDS[kind as Kind]?.apiVersion, kind, namespace, ...identity };
}

function findingDraft(request: Request, finding: Finding, uid: string | undefined): EventDraft {
  return {
    about: subjectOf(request, uid, finding.action === 'deny'),
    reason: REASONS[finding.action],
    message: [lineOf(finding), `(requested by ${request.user.username})`, finding.contact ?? []].flat().join(' '),
    topic: finding.rule,
  };
}

/** Each user, request and reason has an Event of its own. */
function breakGlassDraft(request: Request, { findings, uid }: Judgement, rules: readonly string[]): EventDraft {
  const { user, operation, kind } = request;
  const reason = findings.find(({ allowReason }) => allowReason)?.allowReason;
  const use = `${user.username} used break glass to ${operation} ${kind} ${targetOf(request)}, past ${rules.join(', ')}.`;
  const message = sanitize(`${use} ${reason ? `Reason: ${reason}` : 'No reason was given.'}`);
  return { about: subjectOf(request, uid, false), reason: BREAK_GLASS, message, topic: message };
}

/** Turns findings into Events, because Argo CD and Flux show no warnings. A request never waits for one. */
export function eventRecorder(api: Api, metrics: WebhookMetrics, log: Logger): EventRecorder {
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
    // Every use of break glass is written, and a flood of denials leaves room for it.
    const isUse = draft.reason === BREAK_GLASS;
    if (!isUse && api.clock.monotonic() - seen.writtenAt < REPEAT_AFTER) return;
    if (queue.pendingCount >= (isUse ? MAX_QUEUED_USES : MAX_QUEUED)) {
      metrics.events.inc({ result: 'dropped' });
      return;
    }
    seen.writtenAt = api.clock.monotonic();
    recent.set(key, seen);
    void queue(() => write({ ...draft, count: seen.count }));
  }

  return (request, judgement, bypassed) => {
    const { findings, settings, uid } = judgement;
    if (request.dryRun || !settings.events) return;
    for (const finding of findings)
      if (finding.enforced === 'warn' || finding.enforced === 'deny') enqueue(findingDraft(request, finding, uid));
    if (bypassed.length > 0) enqueue(breakGlassDraft(request, judgement, bypassed));
  };
}
