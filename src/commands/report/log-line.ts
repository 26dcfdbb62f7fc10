import { DECISION, DECISION_MESSAGE, type Decision } from '../../admission/decision.ts';
import { gracePeriodLimits } from '../../rules/grace-period-limits.ts';
import { unlessThrown } from '../../util/errors.ts';
import { isRecord, type Mismatch, prune } from '../../util/prune.ts';
import { AUDIT_MARK, decisionInAuditEvent } from './audit-event.ts';

const MARK = new RegExp(`"msg\\\\*": ?\\\\*"${DECISION_MESSAGE}\\\\*"`);
/** The start of one of our own lines that lost its end, and with it the mark. */
const CUT_SHORT = /"level":"info".{0,200}"operation":"[A-Z]+","resource":(?!.*"msg":")/;
/** Where Docker's json-file driver, stern, logcli, Cloud Logging, CloudWatch and Azure Monitor put the line that they wrap. */
const WRAPPERS = ['log', 'message', 'line', 'jsonPayload', 'properties'];
const MAX_PREFIX_BRACES = 4;

/** The JSON object that ends a line. A prefix, such as a pod's name or labels, may have braces too. */
function objectEnding(line: string): unknown {
  const end = line.lastIndexOf('}') + 1;
  for (let start = -1, tries = 0; tries <= MAX_PREFIX_BRACES; tries++) {
    start = line.indexOf('{', start + 1);
    if (start < 0) break;
    const value = unlessThrown(() => JSON.parse(line.slice(start, end)));
    if (value) return value;
  }
  return undefined;
}

function unwrap(value: unknown, depth = 0): unknown {
  const entry = typeof value === 'string' ? objectEnding(value) : value;
  if (!isRecord(entry) || 'msg' in entry || 'apiVersion' in entry || depth === 2) return entry;
  return unwrap(entry[WRAPPERS.find((key) => key in entry) ?? ''], depth + 1);
}

/** An audit log, and a log from before the `excessiveGrace` field, have the seconds only in this sentence. */
const OLD_GRACE_MESSAGE = /\b([1-9]\d{0,14})s\b[^;]{0,60} above the limit/;

/** Without the seconds of a grace period that was denied as too long, `report` suggests no override. */
function withExcessiveGrace(decision: Decision): Decision {
  const findings = decision.findings?.map((finding) => {
    const seconds = finding.excessiveGrace ?? Number(OLD_GRACE_MESSAGE.exec(finding.message ?? '')?.[1]);
    const isKnown = finding.rule === gracePeriodLimits.id && Number.isSafeInteger(seconds) && seconds > 0;
    return { ...finding, excessiveGrace: isKnown ? seconds : undefined };
  });
  return { ...decision, findings };
}

function ownDecisionIn(entry: Record<string, unknown>): Decision | 'damaged' {
  const mismatches: Mismatch[] = [];
  const decision = prune(entry, DECISION, { mismatches });
  const whole = decision?.kind && decision.findings?.every(({ rule, enforced }) => rule && enforced);
  return whole && mismatches.length === 0 ? withExcessiveGrace(decision) : 'damaged';
}

/** The decisions in a line of the webhook's log or of an audit log, and `damaged` for what is left of one. */
export function decisionsIn(line: string): (Decision | 'damaged')[] {
  if (!MARK.test(line) && !AUDIT_MARK.test(line)) return CUT_SHORT.test(line) ? ['damaged'] : [];
  const entry = unwrap(line);
  if (!isRecord(entry)) return ['damaged'];
  if (entry.msg === DECISION_MESSAGE) return [ownDecisionIn(entry)];
  // An audit webhook is sent its events in lists.
  const events: unknown[] = Array.isArray(entry.items) ? entry.items : [entry];
  return events.flatMap((event) => decisionInAuditEvent(event) ?? []).map(withExcessiveGrace);
}
