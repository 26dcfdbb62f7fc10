// `audit --all-contexts`.
import { auditCluster } from '../../commands/audit/audit.ts';
import { AUDIT_FORMATS, type AuditOutcome } from '../../commands/audit/formats.ts';
import { type ContextResult, contextsJson, contextsSarif, contextsText } from '../../output/contexts.ts';
import { totalsText } from '../../output/findings/findings.ts';
import { sarifOf } from '../../output/findings/sarif.ts';
import type { Policy } from '../../policy/policy.ts';
import { systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { plural } from '../../util/text.ts';
import { askEachContext, type ContextsFlags, exitAsWorst } from '../contexts.ts';
import { namespaceFrom } from '../flags.ts';
import { showProgress, warn } from '../stderr.ts';
import { print } from '../stdout.ts';

function stateOf({ failed, found }: AuditOutcome): ContextResult['state'] {
  if (failed) return 'incomplete';
  return found ? 'found' : 'ok';
}

export async function auditEachContext(
  flags: ContextsFlags & { readonly output: keyof typeof AUDIT_FORMATS },
  policy: Policy,
  version: string,
): Promise<void> {
  const { output } = flags;
  if (output === 'openreports')
    throw new UserError('-o openreports makes objects for one cluster. Use --context, not --all-contexts.');
  const results = await askEachContext(flags, async (api, context) => {
    const outcome = await auditCluster({ api, policy, namespace: namespaceFrom(flags, api), onProgress: showProgress });
    const { objects, stuck, findings, notes } = outcome;
    for (const note of notes) warn(`context ${context}: ${note}`);
    const summary = `${plural(objects, 'object')}: ${stuck.length} stuck, ${totalsText(findings)}`;
    return { state: stateOf(outcome), summary, output: AUDIT_FORMATS[output](outcome, version) };
  });
  const formats = {
    text: () => contextsText(results),
    json: () => contextsJson(results, ['findings', 'stuck', 'exceptions', 'unread'], systemClock.now()),
    sarif: () => contextsSarif(results, (reason) => sarifOf([], { version, rules: [], notes: [reason], failed: true })),
  };
  print(formats[output]());
  exitAsWorst(results);
}
