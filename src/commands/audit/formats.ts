import type { Answer } from '../../explain/explanation.ts';
import { typeNameOf } from '../../kube/kinds.ts';
import { whyCommand } from '../../kube/kubectl.ts';
import { type Exception, exceptionJson, exceptionText } from '../../output/findings/exceptions.ts';
import { findingJson, findingText, totalsText } from '../../output/findings/findings.ts';
import { openReportsOf } from '../../output/findings/open-reports.ts';
import { type Shortfalls, sarifOf } from '../../output/findings/sarif.ts';
import { jsonText } from '../../output/json.ts';
import { diagnosisJson } from '../../output/why-json.ts';
import { fixedAction, type PlacedFinding } from '../../rules/finding.ts';
import type { Rule } from '../../rules/rule.ts';
import { listNames, plural, sanitize } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import type { Coverage } from './gaps.ts';

/** `notes` has the failed reads and the errors, one line for each. */
export interface AuditOutcome extends Shortfalls, Pick<Coverage, 'unread'> {
  readonly findings: readonly PlacedFinding[];
  readonly exceptions: readonly Exception[];
  readonly stuck: readonly Answer[];

  readonly errors: readonly string[];
  /** Whether anything is denied or stuck. */
  readonly found: boolean;
  readonly objects: number;
  /** Undefined for all of them. */
  readonly namespace: string | undefined;
  readonly namespacesSeen: readonly string[];
  readonly now: number;
  readonly rules: readonly Rule[];
}

/** For the formats that know only findings. No policy can allow being stuck, so it is a failure in every mode. */
function stuckFinding({ diagnosis }: Answer): PlacedFinding {
  const { apiVersion, kind, namespace, name, uid, headline, cause, summary } = diagnosis;
  return {
    ...fixedAction('stuck-terminating', 'deny'),
    apiVersion,
    kind,
    namespace,
    name,
    uid,
    message: `${headline} (${cause}). ${summary}`,
    fix: `For the fix, run: ${whyCommand(namespace, `${typeNameOf(diagnosis)}/${name}`)}`,
  };
}

function text(outcome: AuditOutcome): string {
  const { findings, exceptions, stuck, unread, objects, namespace } = outcome;
  const stuckLines = stuck.map(stuckFinding).map(({ message, fix }) => `${message}\n  ${fix}\n`);
  const where = namespace ? `namespace ${sanitize(namespace)}` : 'all namespaces';
  const notRead = unread.map(({ resource }) => resource);
  const isOnlyStuck = findings.length === 0 && stuck.length > 0;
  const totals = [
    !isOnlyStuck && `${plural(objects, 'object')} in ${where}: ${totalsText(findings)}`,
    stuck.length > 0 && `Stuck now in ${where}: ${stuck.length}.`,
    exceptions.length > 0 && `Active allow and hold annotations: ${exceptions.length}.`,
    notRead.length > 0 && `Not read, so findings may be missing: ${sanitize(listNames(notRead, 12))}.`,
    outcome.failed && 'The audit is incomplete.',
  ].filter(Boolean);
  const exceptionLines = exceptions.map((each) => exceptionText(each, outcome.rules));
  return `${[...findings.map(findingText), ...stuckLines, ...exceptionLines].join('')}${totals.join('\n')}\n`;
}

function withStuck({ findings, stuck }: AuditOutcome): PlacedFinding[] {
  return [...findings, ...stuck.map(stuckFinding)];
}

export const AUDIT_FORMATS = {
  text,
  json: ({ now, objects, findings, exceptions, stuck, unread, errors }: AuditOutcome) =>
    jsonText({
      judgedAt: formatTime(now),
      objects,
      findings: findings.map(findingJson),
      stuck: stuck.map(diagnosisJson),
      exceptions: exceptions.map(exceptionJson),
      unread,
      errors,
    }),
  sarif: (outcome: AuditOutcome, version: string) => jsonText(sarifOf(withStuck(outcome), { ...outcome, version })),
  openreports: (outcome: AuditOutcome) =>
    jsonText(openReportsOf(withStuck(outcome), outcome.namespacesSeen, outcome.now, outcome)),
};
