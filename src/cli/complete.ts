// Shell completion. kubectl runs kubectl_complete-graceguard with the words so far, the last of them unfinished, and
// reads one choice a line and then a directive.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Argument, Command, Option } from 'commander';
import { pagesOf } from '../cluster/client/pages.ts';
import { metadataOnly } from '../cluster/client/paths.ts';
import { namesIn } from '../cluster/kubeconfig/kubeconfig.ts';
import { liveView } from '../cluster/views/live.ts';
import { typesFor } from '../commands/why/targets.ts';
import { typeIn } from '../kube/discovery.ts';
import { type KubeObject, nameOf, type ResourceType, typeNameOf } from '../kube/kinds.ts';
import { itemsIn } from '../kube/view.ts';
import { sanitize } from '../util/text.ts';
import { SECOND } from '../util/time.ts';
import { awaitingValue, findCommand, operandsIn } from './arguments.ts';
import { loadCommands } from './commands.ts';
import { connect, type KubectlFlags, namespaceFrom, withKubectlFlags } from './flags.ts';

/** Cobra's directives: the shell offers file names; or only what we list; or that, with no space after the choice. */
const [FILES, NO_FILES, NO_SPACE] = [':0', ':4', ':6'];
const NAMES_A_FILE = /\b(file|path|folder|dir|log)\b/i;
const TIMEOUT = 5 * SECOND;

/** A choice may have a description, after a tab. */
type Choices = readonly string[] | typeof FILES;

async function liveNames(type: string, flags: KubectlFlags): Promise<string[]> {
  const api = await connect(flags);
  const [kind] = (await typesFor(type, liveView(api))) as [ResourceType];
  const names: string[] = [];
  const headers = metadataOnly('PartialObjectMetadataList');
  for await (const { items } of pagesOf(api, kind, { namespace: namespaceFrom(flags, api) }, { headers }))
    names.push(...(items as KubeObject[]).map(nameOf));
  return names;
}

async function liveTypes(flags: KubectlFlags): Promise<string[]> {
  const resources = itemsIn(await liveView(await connect(flags)).list('APIResource'));
  return resources.flatMap((each) => [typeNameOf(typeIn(each)), ...(each.spec?.shortNames ?? [])]).map((t) => `${t}/`);
}

/** The flags typed so far, if the command has kubectl's. Before a command is named, it may be any that has. */
function clusterFlags(
  program: Command,
  command: Command | undefined,
  args: readonly string[],
): KubectlFlags | undefined {
  if (command && !command.options.some(({ long }) => long === '--context')) return undefined;
  const reader = withKubectlFlags(program.createCommand())
    .exitOverride()
    .configureOutput({ writeErr: () => undefined });
  reader.parseOptions([...args]);
  return reader.opts();
}

async function valuesOf(option: Option, flags: KubectlFlags | undefined): Promise<Choices> {
  if (option.argChoices) return option.argChoices;
  if (NAMES_A_FILE.test(option.flags.replace(/^[^<]*/, ''))) return FILES;
  const name = option.name();
  if (flags && (name === 'context' || name === 'cluster' || name === 'user')) return namesIn(name, flags);
  return flags && name === 'namespace' ? liveNames('Namespace', flags) : [];
}

async function operandsOf(
  argument: Argument | undefined,
  flags: KubectlFlags | undefined,
  typed: string,
): Promise<Choices> {
  if (!argument) return [];
  if (argument.argChoices) return argument.argChoices;
  if (NAMES_A_FILE.test(argument.name())) return FILES;
  if (flags && argument.name() === 'NODE') return liveNames('Node', flags);
  if (!flags || !/POD|NAME/.test(argument.name())) return [];
  const [type = '', name] = typed.split('/');
  if (name !== undefined) return (await liveNames(type, flags)).map((each) => `${type}/${each}`);
  // A command that needs a name has no default type. Where the name is optional, a bare one is a pod's.
  const needsType = argument.required && argument.name() === 'TYPE/NAME';
  return needsType ? liveTypes(flags) : liveNames('Pod', flags);
}

async function choicesFor(program: Command, before: readonly string[], typed: string): Promise<Choices> {
  const { command, rest = before } = (await findCommand(program, before)) ?? {};
  if (!command) await loadCommands(program);
  const options = command?.options ?? program.commands.flatMap((each) => each.options);
  const option = awaitingValue(before.at(-1) ?? '', options);
  if (option) return valuesOf(option, clusterFlags(program, command, before.slice(0, -1)));
  const help = program.createHelp();
  if (typed.startsWith('-'))
    return help.visibleOptions(command ?? program).map(({ long, description }) => `${long}\t${description}`);
  if (!command) return help.visibleCommands(program).map((each) => `${each.name()}\t${each.description()}`);
  const { registeredArguments: all } = command;
  const argument = all[operandsIn(rest, options).length] ?? all.find(({ variadic }) => variadic);
  // With these, the names would come from the file and not from a cluster.
  const offline = rest.some((word) => /^(-f|--filename|--state)/.test(word));
  return operandsOf(argument, offline ? undefined : clusterFlags(program, command, before), typed);
}

/** A cluster that cannot be reached gives no choices, and no error in the middle of the line being typed. */
export async function complete(program: Command, args: readonly string[]): Promise<string> {
  // The shell puts `--flag=` back before each choice.
  const [, flag, typed = ''] = /^(?:(--?[\w-]+)=)?(.*)$/s.exec(args.at(-1) ?? '') ?? [];
  const before = [...args.slice(0, -1), ...(flag ? [flag] : [])];
  const choices = await Promise.race([choicesFor(program, before, typed).catch(() => []), sleep(TIMEOUT, [])]);
  if (typeof choices === 'string') return choices;
  const lines = choices.filter((choice) => choice.startsWith(typed)).map((line) => line.replace(/^[^\t]*/, sanitize));
  const unfinished = lines.length > 0 && lines.every((line) => line.endsWith('/'));
  return [...new Set(lines), unfinished ? NO_SPACE : NO_FILES].join('\n');
}
