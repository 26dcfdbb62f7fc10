import { DECISION_MESSAGE } from '../../admission/decision.ts';
import { gracePeriodLimits } from '../../rules/grace-period-limits.ts';
import { unlessThrown } from '../../util/errors.ts';
import { type Infer, isRecord, type Mismatch, prune } from '../../util/prune.ts';

/** What `report` reads of `decisionOf`'s fields, with the time that the logger adds. */
const LOGGED = {
  time: 'string',
  operation: 'string',
  resource: 'string',
  kind: 'string',
  namespace: 'string',
  name: 'string',
  user: 'string',
  dryRun: 'boolean',
  findings: [{ rule: 'string', action: 'string', enforced: 'string', message: 'string', excessiveGrace: 'number' }],
} as const;

export type LoggedDecision = Infer<typeof LOGGED>;

const MARK = new RegExp(`"msg\\\\*": ?\\\\*"${DECISION_MESSAGE}\\\\*"`);
/** The start of one of our own lines that lost its end, and with it the mark. */
const CUT_SHORT = /"level":"info".{0,200}"operation":"[A-Z]+","resource":(?!.*"msg":")/;
/** Where Docker's json-file driver, stern, logcli and Cloud Logging put the line that they wrap. */
const WRAPPERS = ['log', 'message', 'line', 'jsonPayload'];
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
  if (!isRecord(entry) || 'msg' in entry || depth === 2) return entry;
  return unwrap(entry[WRAPPERS.find((key) => key in entry) ?? ''], depth + 1);
}

/** Releases before the `excessiveGrace` field logged the seconds only in this sentence. */
const OLD_GRACE_MESSAGE = /\b([1-9]\d{0,14})s\b[^;]{0,60} above the limit/;

/** The seconds of a grace period that was denied as too long. Without them, `report` suggests no override. */
export function excessiveGraceIn({ findings = [] }: LoggedDecision): number | undefined {
  const { message = '', excessiveGrace } = findings.find(({ rule }) => rule === gracePeriodLimits.id) ?? {};
  const seconds = excessiveGrace ?? Number(OLD_GRACE_MESSAGE.exec(message)?.[1]);
  return Number.isSafeInteger(seconds) && seconds > 0 ? seconds : undefined;
}

/** The decision in a line of a log, `damaged` for what is left of one, and undefined for any other line. */
export function decisionIn(line: string): LoggedDecision | 'damaged' | undefined {
  if (!MARK.test(line)) return CUT_SHORT.test(line) ? 'damaged' : undefined;
  const entry = unwrap(line);
  if (!isRecord(entry)) return 'damaged';
  if (entry.msg !== DECISION_MESSAGE) return undefined;
  const mismatches: Mismatch[] = [];
  const decision = prune(entry, LOGGED, { mismatches });
  const whole = decision?.kind && decision.findings?.every(({ rule, enforced }) => rule && enforced);
  return whole && mismatches.length === 0 ? decision : 'damaged';
}
