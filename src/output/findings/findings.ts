import { labelOf } from '../../files/text.ts';
import type { PlacedFinding } from '../../rules/finding.ts';
import { plural, sanitize } from '../../util/text.ts';

/** What is said about a place in a file: a finding, or an exception. */
export type Note = Pick<PlacedFinding, 'rule' | 'action' | 'message' | 'fix' | 'contact' | 'file' | 'line'>;

const NOUNS = { deny: 'denial', warn: 'warning', audit: 'note' };

/** Why a finding is milder than its rule, where the reader can change that. */
const LOWERED: Readonly<Record<string, string>> = {
  override: 'An override in the policy lowered this.',
  lookup: 'Allowed with a warning: an object that this rule needs could not be read.',
  unlisted: "Allowed with a warning: this kind is not in the policy's workloads.",
  automation: 'Allowed with a warning: the caller is automation, such as a service account.',
  'break-glass': 'Allowed by its graceguard.dev/allow annotation.',
};

/** Every key is always there, so that programs need not test for it. */
export function findingJson(finding: PlacedFinding): object {
  const { rule, action, enforced, loweredBy, kind, name, message, fix } = finding;
  const { namespace = null, path = null, file = null, line = null, contact = null } = finding;
  return { rule, action, enforced, loweredBy, kind, namespace, name, message, fix, contact, path, file, line };
}

/** All that is said, on one line. */
export function noteText({ message, fix, contact }: Pick<Note, 'message' | 'fix' | 'contact'>): string {
  return [message, fix, contact].filter(Boolean).join(' ');
}

/** The form that editors and CI logs turn into a link. */
export function placeOf({ file, line }: Partial<Note>): string {
  return file === undefined ? '' : `${sanitize(labelOf(file))}:${line}: `;
}

export function findingText(finding: PlacedFinding): string {
  const { action, rule, message, fix, loweredBy, contact } = finding;
  const notes = loweredBy.flatMap((reason) => LOWERED[reason] ?? []);
  return `${[`${placeOf(finding)}${action} [${rule}] ${message}`, fix, ...notes, contact].filter(Boolean).join('\n  ')}\n`;
}

/** `1 denial, 2 warnings.` */
export function totalsText(findings: readonly PlacedFinding[]): string {
  const totals = Object.entries(NOUNS).flatMap(([action, noun]) => {
    const amount = findings.filter((finding) => finding.action === action).length;
    return amount > 0 ? plural(amount, noun) : [];
  });
  const lowered = findings.filter(({ action, enforced }) => enforced === 'deny' && action !== 'deny').length;
  const note = lowered > 0 ? ` With --mode enforce, ${lowered} would be denied.` : '';
  return `${totals.join(', ') || 'no findings'}.${note}`;
}
