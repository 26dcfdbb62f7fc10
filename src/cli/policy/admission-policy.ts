import { type Command, Option } from 'commander';
import { admissionPolicies, needsServerSideApply, omissions } from '../../admission/export/export.ts';
import { MANIFEST_FORMATS } from '../../output/manifests.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { systemClock } from '../../util/clock.ts';
import { examples, nowOption, outputOption, policyFrom, repeated, withPolicyFlags } from '../flags.ts';
import { warn } from '../stderr.ts';

interface ExportFlags extends PolicyFlags {
  readonly mutating?: string;
  readonly skipNamespace?: readonly string[];
  readonly now?: number;
  readonly output: keyof typeof MANIFEST_FORMATS;
}

async function print(flags: ExportFlags): Promise<void> {
  const { now = systemClock.now(), skipNamespace: skipNamespaces = [] } = flags;
  const request = { policy: await policyFrom(flags), now, skipNamespaces };
  const objects = admissionPolicies(request, flags.mutating);
  for (const line of omissions(request, flags.mutating !== undefined)) warn(`left out: ${line}`);
  if (objects.some(needsServerSideApply))
    warn('apply this export with --server-side. Client-side apply copies it into an annotation, limited to 256 KiB.');
  process.stdout.write(MANIFEST_FORMATS[flags.output](objects));
}

export function register(program: Command): void {
  const mutating = new Option(
    '--mutating <version>',
    'also annotate pods, with a MutatingAdmissionPolicy of this version',
  );
  const command = program
    .command('admission-policy')
    .description('print the policy as ValidatingAdmissionPolicies, which need no webhook')
    .addOption(mutating.choices(['v1', 'v1beta1']))
    .option('--skip-namespace <name>', 'a namespace to leave unchecked (repeatable)', repeated)
    .addOption(outputOption(Object.keys(MANIFEST_FORMATS)))
    .addOption(nowOption());
  examples(withPolicyFlags(command), [
    '$0 admission-policy --mode enforce > admission-policies.yaml',
    '$0 admission-policy --policy policy/ --mutating v1beta1 > admission-policies.yaml',
  ])
    .addHelpText('after', '\nBefore you apply a less strict export, delete the old one. See docs/guides/no-server.md.')
    .action(print);
}
