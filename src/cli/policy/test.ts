import { type Command, Option } from 'commander';
import { failedIn, TEST_FORMATS } from '../../commands/test/formats.ts';
import { runTests } from '../../commands/test/run.ts';
import { MODES, type Mode } from '../../rules/finding.ts';
import { systemClock } from '../../util/clock.ts';
import { EXIT } from '../exit.ts';
import { examples, outputOption } from '../flags.ts';
import { warn } from '../stderr.ts';

interface TestFlags {
  readonly mode?: Mode;
  readonly output: keyof typeof TEST_FORMATS;
}

async function test(paths: readonly string[], { mode, output }: TestFlags): Promise<void> {
  const run = await runTests(paths, mode, systemClock.now());
  for (const error of run.errors) warn(error);
  if (run.errors.length > 0) process.exitCode = EXIT.failed;
  else if (failedIn(run.cases) > 0) process.exitCode = EXIT.found;
  process.stdout.write(TEST_FORMATS[output](run));
}

export function register(program: Command): void {
  const command = program
    .command('test')
    .description('run PolicyTest files, which say what a policy must deny and allow; needs no cluster')
    .argument('<FILE...>', 'PolicyTest files, or folders that contain them')
    .addOption(new Option('--mode <mode>', "replaces each policy's mode").choices(MODES))
    .addOption(outputOption(Object.keys(TEST_FORMATS)));
  examples(command, ['$0 test policy.test.yaml', '$0 test tests/ --mode enforce -o junit > results.xml']).action(test);
}
