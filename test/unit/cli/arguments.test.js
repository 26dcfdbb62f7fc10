import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import t from 'tap';
import { commandFirst } from '#src/cli/arguments.js';
import { loadCommands } from '#src/cli/commands.js';
import { complete } from '#src/cli/complete.js';
import { MAIN } from '#test/support/cli.js';
import { run, scratch } from '#test/support/process.js';

const reordered = async (line) =>
  (await commandFirst(new Command().exitOverride().configureOutput({ writeErr() {} }), line.split(' '))).join(' ');
const offered = async (args) => (await complete(new Command(), args)).match(/^\S+/gm);

t.test('flags may come before the command', async (t) => {
  const cases = {
    '--all-namespaces why': 'why --all-namespaces',
    '--no-probe -o json why db': 'why --no-probe -o json db',
    '-n audit why check': 'why -n audit check',
    '-An report audit': 'audit -An report',
    '-nshop why': 'why -nshop',
    '--context=dump --yes resolve why': 'resolve --context=dump --yes why',
    '--all-namespaces=true why --insecure-skip-tls-verify=false': 'why --all-namespaces',
    'resolve --dry-run=client --token --odd -- --odder': 'resolve --dry-run=client --token --odd -- --odder',
    '--help why': 'why --help',
    'help why': 'help why',
    '--version': '--version',
  };
  for (const [line, wanted] of Object.entries(cases)) t.equal(await reordered(line), wanted);
});

t.test('an unknown command or flag gets a guess only if one is close', async (t) => {
  await t.rejects(reordered('why --namepsace=shop'), { message: /'--namepsace'; did you mean --namespace\?$/ });
  await t.rejects(reordered('why --wide'), { message: /unknown option '--wide'$/ });
  await t.rejects(reordered('-n shop wyh'), { message: 'unknown command "wyh"; did you mean "why"?' });
  await t.rejects(reordered('delete check'), { message: /^unknown command "delete". The commands are why, / });
});

t.test('completion offers every command, flag and choice that is defined', async (t) => {
  const program = new Command();
  await loadCommands(program);
  t.same(await offered(['']), [...program.commands.map((command) => command.name()), 'help', ':4']);
  for (const command of program.commands) {
    const options = command.options.filter(({ hidden }) => !hidden);
    t.same(await offered([command.name(), '--']), [...options.map(({ long }) => long), '--help', ':4'], command.name());
    for (const { long, argChoices } of options.filter((option) => option.argChoices))
      t.same(await offered([command.name(), long, '']), [...argChoices, ':4'], `${command.name()} ${long}`);
  }
  for (const args of [['why', '-f', ''], ['--kubeconfig='], ['report', 'a.log', '']])
    t.same(await offered(args), [':0'], `files for ${args.join(' ')}`);
});

t.test('with no cluster, completion is silent', async (t) => {
  const link = join(scratch(), 'kubectl_complete-graceguard');
  symlinkSync(MAIN, link);
  t.match(await run(process.execPath, [link, 'why', '']), { code: 0, output: /^:4\n$/ });
});
