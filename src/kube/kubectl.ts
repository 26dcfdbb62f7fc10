// Every command that graceguard prints is built here. Build one when it is needed, never at import: the cluster is
// chosen later.

import { quote } from '../util/text.ts';
import { connectionWords } from './connection-flags.ts';
import { type KubeObject, labelOfObject } from './kinds.ts';

/** In these, the word after a bare TYPE is a name, or `-l`. */
const VERBS_THAT_NEED_A_NAME = new Set(['annotate', 'delete', 'edit', 'label', 'patch', 'taint']);

/** The connection goes last, so that the verb is read first. Words after `--` belong to another program. */
function commandLine(tool: 'kubectl' | 'helm', words: readonly string[]): string {
  const end = words.includes('--') ? words.indexOf('--') : words.length;
  return [tool, ...words.slice(0, end), ...connectionWords(tool), ...words.slice(end)].map(quote).join(' ');
}

function namespaceWords(namespace: string | undefined): string[] {
  return namespace ? ['-n', namespace] : [];
}

/** `TYPE NAME...`. A Role or a PDB may be named `--all`, and then each is `TYPE/NAME`, which cannot be a flag. */
export function typeAndNames(type: string, names: readonly string[]): string[] {
  return names.some((name) => name.startsWith('-')) ? names.map((name) => `${type}/${name}`) : [type, ...names];
}

function withNameKeptFromFlags(words: readonly string[]): readonly string[] {
  const [verb = '', type = '', name = '', ...rest] = words;
  const isName = VERBS_THAT_NEED_A_NAME.has(verb) && /^\w[\w.-]*$/.test(type) && name !== '' && name !== '-l';
  return isName ? [verb, ...typeAndNames(type, [name]), ...rest] : words;
}

/** A command that is safe to paste, and that reaches the person's cluster. For several names, use `typeAndNames`. */
export function kubectl(namespace: string | undefined, ...words: readonly string[]): string {
  return commandLine('kubectl', [...namespaceWords(namespace), ...withNameKeptFromFlags(words)]);
}

/** kubectl looks for a plugin only if its name comes before any flag. */
export function pluginCommand(namespace: string | undefined, ...words: readonly string[]): string {
  return commandLine('kubectl', ['graceguard', ...words, ...namespaceWords(namespace)]);
}

/** For our commands that read no cluster, such as `inspect`. They refuse the connection flags. */
export function offlineCommand(...words: readonly string[]): string {
  return ['graceguard', ...words].map(quote).join(' ');
}

export function helm(namespace: string | undefined, ...words: readonly string[]): string {
  return commandLine('helm', [...words, ...namespaceWords(namespace)]);
}

export function whyCommand(namespace: string | undefined, target: string): string {
  return pluginCommand(namespace, 'why', target);
}

export function recoverCommand(nodeName: string, flag: '--powered-off' | '--lift' = '--powered-off'): string {
  return pluginCommand(undefined, 'recover', nodeName, flag);
}

/** The merge patch that sets each of the dotted paths, which have one parent. */
export function patchOf(paths: readonly string[], value: unknown): object {
  const parents = paths[0]?.split('.').slice(0, -1) ?? [];
  const fields = Object.fromEntries(paths.map((path) => [path.split('.').at(-1), value]));
  return parents.reduceRight((inner: object, key) => ({ [key]: inner }), fields);
}

/** `patch` is merged into the object, and a null in it removes a field. */
export function patchCommand(object: KubeObject, patch: object): string {
  return kubectl(
    object.metadata.namespace,
    'patch',
    labelOfObject(object),
    '--type=merge',
    '-p',
    JSON.stringify(patch),
  );
}
