import { labelOf } from '../../files/text.ts';
import type { PlacedFinding } from '../../rules/finding.ts';
import { plural, sanitize } from '../../util/text.ts';

const NOUNS = { deny: 'denial', warn: 'warning', audit: 'note' };

/** Why a finding is milder than its rule, where the reader can change that. */
const LOWERED: Readonly<Record<string, string>> = {
  lookup: 'Not denied, because what that turns on could not be looked up.',
  unlisted: "Not denied, because the policy's workloads do not list this kind.",
  automation: 'Not denied, because the caller is automation.',
  'break-glass': 'Allowed by its graceguard.dev/allow annotation.',
};

/** Every key is always there, so that programs need not test for it. */
export function findingJson(finding: PlacedFinding): object {
  const { rule, action, enforced, loweredBy, kind, name, message, fix } = finding;
  const { namespace = null, path = null, file = null, line = null } = finding;
  return { rule, action, enforced, loweredBy, kind, namespace, name, message, fix, path, file, line };
}

/** The first line has the form that editors and CI logs turn into a link. */
export function findingText({ file, line, action, rule, message, fix, loweredBy }: PlacedFinding): string {
  const place = file === undefined ? '' : `${sanitize(labelOf(file))}:${line}: `;
  const notes = loweredBy.flatMap((reason) => LOWERED[reason] ?? []);
  return `${[`${place}${action} [${rule}] ${message}`, fix, ...notes].join('\n  ')}\n`;
}

/** `1 denial, 2 warnings.` */
export function totalsText(findings: readonly PlacedFinding[]): string {
  const totals = Object.entries(NOUNS).flatMap(([action, noun]) => {
    const amount = findings.filter((finding) => finding.action === action).length;
    return amount > 0 ? plural(amount, noun) : [];
  });
  const spared = findings.filter(({ action, enforced }) => enforced === 'deny' && action !== 'deny').length;
  return `${totals.join(', ') || 'no findings'}.${spared > 0 ? ` With --mode enforce, ${spared} would be denied.` : ''}`;
}
