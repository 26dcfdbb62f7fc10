import type { Command } from 'commander';
import { auditCluster } from '../../commands/audit/audit.ts';
import { AUDIT_FORMATS } from '../../commands/audit/formats.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { type ContextsFlags, withContextsFlags } from '../contexts.ts';
import { EXIT } from '../exit.ts';
import {
  connect,
  examples,
  namespaceFrom,
  outputOption,
  policyFrom,
  withKubectlFlags,
  withPolicyFlags,
} from '../flags.ts';
import { clearProgress, showProgress } from '../stderr.ts';
import { auditEachContext } from './audit-contexts.ts';

interface AuditFlags extends ContextsFlags, PolicyFlags {
  readonly output: keyof typeof AUDIT_FORMATS;
}

async function audit(flags: AuditFlags, command: Command): Promise<void> {
  const version = command.parent?.version() ?? '';
  if (flags.allContexts) return auditEachContext(flags, await policyFrom(flags), version);
  const [policy, api] = [await policyFrom(flags), await connect(flags)];
  const outcome = await auditCluster({
    api,
    policy,
    namespace: namespaceFrom(flags, api),
    onProgress: showProgress,
  }).finally(clearProgress);
  process.exitCode = outcome.found ? EXIT.found : EXIT.ok;
  if (outcome.failed) process.exitCode = EXIT.failed;
  for (const line of outcome.notes) console.error(`graceguard: ${line}`);
  process.stdout.write(AUDIT_FORMATS[flags.output](outcome, version));
}

export function register(program: Command): void {
  const command = program
    .command('audit')
    .description('list policy violations, stuck objects, deletes that would hang, and exceptions; changes nothing')
    .addOption(outputOption(Object.keys(AUDIT_FORMATS)));
  examples(withPolicyFlags(withKubectlFlags(withContextsFlags(command))), [
    '$0 audit -A',
    '$0 audit -A --all-contexts',
    '$0 audit -n shop --policy policy.yaml --mode enforce',
    '$0 audit -A -o openreports | kubectl apply -f -',
  ]).action(audit);
}
