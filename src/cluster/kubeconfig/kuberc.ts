// kubectl's preferences may forbid a kubeconfig's credential plugin. What kubectl would not run, we do not run.
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { parseDocuments } from '../../files/parse.ts';
import { readTextSync } from '../../files/text.ts';
import { messageOf, UserError, unlessThrown } from '../../util/errors.ts';
import { isRecord } from '../../util/prune.ts';

function kubercFile(): string | undefined {
  const { KUBERC: given, KUBECTL_KUBERC: enabled } = process.env;
  if (given === 'off' || enabled?.toLowerCase() === 'false') return undefined;
  const usual = join(homedir(), '.kube', 'kuberc');
  return given || (existsSync(usual) ? usual : undefined);
}

/** The first Preference wins. A broken file stops the plugin only if it has a policy, or cannot be read at all. */
function preferenceIn(file: string): Record<string, unknown> {
  try {
    const text = readTextSync(file);
    if (!/credentialPlugin/i.test(text)) return {};
    const documents = Array.from(parseDocuments(text, file), ({ value }) => value);
    const preference = documents.filter(isRecord).find(({ kind }) => kind === 'Preference');
    if (!preference) throw new Error(`${file} has no document of kind Preference.`);
    return preference;
  } catch (error) {
    throw new UserError(`could not read the credential plugin policy in kuberc: ${messageOf(error)}`);
  }
}

function isExecutable(path: string): boolean {
  accessSync(path, constants.X_OK);
  return statSync(path).isFile();
}

/** As Go's `exec.LookPath`, which follows no symbolic link. */
function lookPath(command: string): string | undefined {
  const { PATH = '', PATHEXT = '' } = process.env;
  const folders = /[\\/]/.test(command) ? [''] : PATH.split(delimiter).filter(Boolean);
  return folders
    .flatMap((folder) => ['', ...PATHEXT.split(';')].map((ending) => resolve(folder, command + ending.toLowerCase())))
    .find((path) => unlessThrown(() => isExecutable(path)));
}

function commandsIn(allowlist: unknown, file: string): string[] {
  const entries = Array.isArray(allowlist) ? allowlist : [];
  // `name` is the older spelling.
  const commands = entries.map((entry) => isRecord(entry) && (entry.command || entry.name));
  if (commands.length > 0 && commands.every((command) => typeof command === 'string')) return commands;
  throw new UserError(`${file}: credentialPluginAllowlist needs at least one entry, and each needs a command.`);
}

/** The program to run for a plugin's `command`. Throws if the policy forbids it. */
export function permittedPlugin(command: string): string {
  const file = kubercFile();
  if (!file) return command;
  const preference = preferenceIn(file);
  const policy = preference.credentialPluginPolicy || 'AllowAll';
  const allowlist = preference.credentialPluginAllowlist ?? undefined;
  const plugin = `the credential plugin ${command}`;
  if (policy === 'DenyAll')
    throw new UserError(`${plugin} is not allowed: ${file} has credentialPluginPolicy: DenyAll.`);
  if (policy === 'AllowAll' && allowlist === undefined) return command;
  if (policy === 'AllowAll')
    throw new UserError(`${file}: credentialPluginAllowlist needs credentialPluginPolicy: Allowlist.`);
  if (policy !== 'Allowlist')
    throw new UserError(`${file}: credentialPluginPolicy must be AllowAll, DenyAll or Allowlist, not "${policy}".`);
  const allowed = commandsIn(allowlist, file);
  const path = lookPath(command);
  if (!path && allowed.includes(command)) throw new UserError(`${plugin} was not found.`);
  // Run by its path, since the kubeconfig may set a PATH on which the same name is another program.
  if (path && allowed.some((entry) => lookPath(entry) === path)) return path;
  throw new UserError(`${plugin} is not allowed: it is not in the allowlist of ${file}.`);
}
