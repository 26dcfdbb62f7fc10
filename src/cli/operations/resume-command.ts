// The command that goes on with an operation that stopped midway.
import type { Command, Option } from 'commander';
import { pluginCommand } from '../../kube/kubectl.ts';
import { formatDuration } from '../../util/time.ts';

function wordsOf(option: Option, value: unknown): string[] {
  const flag = option.short ?? option.long ?? '';
  if (!option.required) return [option.long ?? flag];
  // The only numbers that an operation takes are durations.
  if (typeof value === 'number') return [flag, value % 1000 === 0 ? formatDuration(value) : `${value}ms`];
  return [value].flat().flatMap((each) => [flag, String(each)]);
}

/** The same arguments and flags, and `more`. The connection flags are left to `pluginCommand`, which omits a token. */
export function resumeCommand(command: Command, more: readonly string[]): string {
  const given = command.options.filter(
    (option) => !option.helpGroupHeading && command.getOptionValueSource(option.attributeName()) === 'cli',
  );
  const flags = given.flatMap((option) => wordsOf(option, command.getOptionValue(option.attributeName())));
  const added = more.filter((flag) => !flags.includes(flag));
  return pluginCommand(undefined, command.name(), ...command.args, ...flags, ...added);
}
