import type { Command } from 'commander';
import { type Examination, examine } from '../../commands/doctor/examine.ts';
import { EXIT } from '../exit.ts';
import { connect, examples, type KubectlFlags, namespaceFrom, outputOption, withKubectlFlags } from '../flags.ts';

const VERDICTS = {
  working: { code: EXIT.ok, text: 'graceguard is working.' },
  broken: { code: EXIT.found, text: 'graceguard needs repair. Start with the first failure.' },
  unproven: {
    code: EXIT.failed,
    text: 'No check failed, but some could not run. It is not proven that graceguard works.',
  },
} as const;

function textOf({ verdict, checks }: Examination): string {
  const lines = checks.flatMap(({ check, status, message, fix }) => {
    const head = `${(status === 'fail' ? 'FAIL' : status).padEnd(8)}${check.padEnd(14)}`;
    return [head + message, ...(fix ? [`${' '.repeat(head.length)}Fix: ${fix}`] : [])];
  });
  return [...lines, '', VERDICTS[verdict].text].join('\n');
}

async function doctor(flags: KubectlFlags & { readonly output: string }): Promise<void> {
  const api = await connect(flags);
  try {
    const examination = await examine(api, namespaceFrom(flags, api) ?? 'default');
    console.log(flags.output === 'json' ? JSON.stringify(examination, null, 2) : textOf(examination));
    process.exitCode = VERDICTS[examination.verdict].code;
  } finally {
    api.close();
  }
}

export function register(program: Command): void {
  const command = program
    .command('doctor')
    .description('check that graceguard is installed and working; uses a dry run, and changes nothing')
    .addOption(outputOption(['text', 'json']));
  withKubectlFlags(command, { allNamespaces: false });
  examples(command, ['$0 doctor', '$0 doctor -n shop -o json']).action(doctor);
}
