// The audit annotation of one rule, which `report` reads back. A line for each finding comes first, then any marks.
import type { Finding } from '../rules/finding.ts';
import { truncate } from '../util/text.ts';
import type { Decision } from './decision.ts';

const LONGEST_FINDINGS = 1024;

/** Each begins a line. An exported policy writes `enforced` as a mark, and the webhook in each finding's line. */
export const MARKS = { enforced: '\nunder enforce: ', dryRun: '\ndry run', breakGlass: '\nbreak glass:' } as const;

const FINDING = /^(audit|warn|deny)(?: \(under enforce: (audit|warn|deny)\))?: (.*)$/gm;

export interface AuditNote extends Pick<Decision, 'dryRun' | 'allowReason'> {
  readonly findings: NonNullable<Decision['findings']>;
}

/** `findings` are those of one rule. An audit event does not show that a delete is a dry run, so the note says it. */
export function auditNote(findings: readonly Finding[], dryRun: boolean): string {
  const lines = findings.map(({ action, enforced, message }) => `${action} (under enforce: ${enforced}): ${message}`);
  const bypassed = findings.find(({ loweredBy }) => loweredBy.includes('break-glass'));
  return [
    truncate(lines.join('\n'), LONGEST_FINDINGS),
    dryRun ? MARKS.dryRun : '',
    bypassed ? `${MARKS.breakGlass} ${bypassed.allowReason ?? ''}`.trimEnd() : '',
  ].join('');
}

/** Undefined for any other annotation. A reason runs to the end, so nothing in it is read as a mark. */
export function parseAuditNote(rule: string, text: string): AuditNote | undefined {
  const [head = '', ...reason] = text.split(MARKS.breakGlass);
  const marked = head.split(MARKS.enforced)[1]?.split('\n')[0];
  const loweredBy = reason.length > 0 ? ['break-glass'] : [];
  const findings = [...head.matchAll(FINDING)].map(([, action, enforced = marked ?? action, message]) => ({
    rule,
    action,
    enforced,
    loweredBy,
    message,
  }));
  const allowReason = reason.join(MARKS.breakGlass).trim() || undefined;
  return findings.length > 0 ? { findings, dryRun: head.includes(MARKS.dryRun), allowReason } : undefined;
}
