// Reads a command line by the commands' own definitions, before commander does.
import type { Command, Option } from 'commander';
import { UserError } from '../util/errors.ts';
import { didYouMean, nearest } from '../util/nearest.ts';
import { sanitize } from '../util/text.ts';
import { COMMAND_NAMES, loadCommands } from './commands.ts';

/** The option whose value is the next word, as after `--namespace` or `-An`. */
export function awaitingValue(word: string, options: readonly Option[]): Option | undefined {
  const taking = (flag: string): Option | undefined =>
    options.find(({ long, short, required }) => required && (long === flag || short === flag));
  if (!/^-[a-zA-Z]+$/.test(word)) return taking(word);
  const letters = [...word.slice(1)].map((letter) => taking(`-${letter}`));
  return letters.slice(0, -1).some(Boolean) ? undefined : letters.at(-1);
}

/** The places of the words that are neither flags nor their values. */
export function operandsIn(args: readonly string[], options: readonly Option[]): number[] {
  const places: number[] = [];
  for (let at = 0; at < args.length; at++) {
    const word = args[at] ?? '';
    if (!word.startsWith('-')) places.push(at);
    else if (awaitingValue(word, options)) at++;
  }
  return places;
}

/** The command may follow its flags, and a flag's value may be spelt like a command. */
export async function findCommand(
  program: Command,
  args: readonly string[],
): Promise<{ command: Command; rest: string[] } | undefined> {
  const named = [...args.entries()].filter(([, word]) => COMMAND_NAMES.includes(word));
  // From the last, since in `-n report why` only `why` knows that -n has a value.
  for (const [at, word] of named[0]?.[0] === 0 ? named.slice(0, 1) : named.reverse()) {
    await loadCommands(program, [word]);
    const command = program.commands.find((each) => each.name() === word);
    if (command && operandsIn(args, command.options)[0] === at) return { command, rest: args.toSpliced(at, 1) };
  }
  return undefined;
}

/** Rewrites kubectl's `--flag=true` and `--flag=false` for commander. Also suggests a flag for a typo. */
function longFlag(word: string, command: Command): string[] {
  const [flag = '', value] = word.split(/=(.*)/s);
  const options = [...command.options, ...(command.parent?.createHelp().visibleOptions(command.parent) ?? [])];
  const option = options.find(({ long }) => long === flag);
  if (!option) {
    const meant = nearest(
      flag.slice(2),
      options.map((each) => each.name()),
    );
    return command.error(`error: unknown option '${sanitize(flag)}'${meant ? `; did you mean --${meant}?` : ''}`);
  }
  if (option.required || option.optional) return [word];
  return value === 'false' ? [] : [value === 'true' ? flag : word];
}

/** As in kubectl, a bare `--cascade` stands for its preset, and leaves the next word alone unless that is a choice. */
function withPreset(word: string, next: string, { options }: Command): string {
  const { presetArg, argChoices } = options.find(({ long }) => long === word) ?? {};
  return presetArg === undefined || argChoices?.includes(next) ? word : `${word}=${presetArg}`;
}

function withLongFlags(args: readonly string[], command: Command): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  return args.flatMap((word, at) =>
    at < end && word.startsWith('--') && !awaitingValue(args[at - 1] ?? '', command.options)
      ? longFlag(withPreset(word, args[at + 1] ?? '', command), command)
      : word,
  );
}

/** kubectl takes flags before the command too, and commander does not. */
export async function commandFirst(program: Command, args: readonly string[]): Promise<readonly string[]> {
  const found = await findCommand(program, args);
  if (found) return [found.command.name(), ...withLongFlags(found.rest, found.command)];
  await loadCommands(program);
  const word =
    args[
      operandsIn(
        args,
        program.commands.flatMap(({ options }) => options),
      )[0] ?? -1
    ];
  if (word === undefined || word === 'help' || COMMAND_NAMES.includes(word)) return args;
  const hint = didYouMean(word, COMMAND_NAMES) || `. The commands are ${COMMAND_NAMES.join(', ')}.`;
  throw new UserError(`unknown command "${word}"${hint}`);
}
