import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { UserError } from '../util/errors.ts';
import { entriesOf, isTar, unpacked } from './archive.ts';
import { bytesOf, cannotRead, readWhole, STDIN, textOf } from './text.ts';

export interface Source {
  /** For a file in an archive, the archive's path and then its own. */
  readonly file: string;
  /** Rejects with a UserError. */
  read(): Promise<string>;
}

const isData = (name: string): boolean => /\.(ya?ml|json)$/i.test(name);
/** Such as `.git`, a ConfigMap's `..data`, and the `._` files that macOS puts in archives. */
const isHidden = (name: string): boolean => (name.startsWith('.') && name !== '..') || name === 'node_modules';

export function isFolder(path: string): boolean {
  try {
    return path !== STDIN && statSync(path).isDirectory();
  } catch (error) {
    throw cannotRead(path, error);
  }
}

/** The files under a folder, in name order. */
export function filesUnder(folder: string, skip = (_path: string) => false, visited = new Set<string>()): string[] {
  try {
    const real = realpathSync(folder);
    if (visited.has(real)) return [];
    visited.add(real);
    return readdirSync(folder)
      .sort()
      .flatMap((name) => {
        const path = join(folder, name);
        if (isHidden(name) || skip(path)) return [];
        return statSync(path, { throwIfNoEntry: false })?.isDirectory() ? filesUnder(path, skip, visited) : [path];
      });
  } catch (error) {
    throw cannotRead(folder, error);
  }
}

async function readText(file: string): Promise<string> {
  try {
    if (/\.gz$/i.test(file)) return await textOf(unpacked(file), file);
    return file !== STDIN && statSync(file).isFile() ? readWhole(file) : await textOf(bytesOf(file), file);
  } catch (error) {
    throw cannotRead(file, error);
  }
}

/** A file that is neither YAML nor JSON, such as a log. */
export interface OtherFile {
  /** As in a `Source`. */
  readonly file: string;
  readonly archive?: string;
}

export interface SourceOptions {
  /** Called with each path as shown, and again relative to the folder or archive. */
  readonly exclude?: ((path: string) => boolean) | undefined;
  /** A packed file inside a folder or an archive, which is not opened. */
  readonly onPacked?: (file: string) => void;
  readonly onOther?: (other: OtherFile) => void;
}

/** A file, standard input for `-`, or the YAML and JSON files in a folder or a tar archive. */
export async function* sourcesIn(
  path: string,
  { exclude, onPacked, onOther }: SourceOptions = {},
): AsyncGenerator<Source> {
  const skip = (file: string): boolean => Boolean(exclude?.(file) || exclude?.(relative(path, file)));
  let found = false;
  const wanted = (file: string, archive?: string): boolean => {
    if (isTar(file) || /\.(zip|(ya?ml|json)\.gz)$/i.test(file)) onPacked?.(file);
    if (!isData(file)) onOther?.({ file, archive });
    found ||= isData(file);
    return isData(file);
  };
  if (exclude?.(path)) return;
  if (isFolder(path)) {
    for (const file of filesUnder(path, skip).filter((each) => wanted(each)))
      yield { file, read: () => readText(file) };
  } else if (isTar(path)) {
    const inArchive = (name: string): boolean =>
      !name.split('/').some(isHidden) && !skip(`${path}/${name}`) && wanted(`${path}/${name}`, path);
    try {
      for await (const [name, text] of entriesOf(path, inArchive))
        yield { file: `${path}/${name}`, read: async () => text };
    } catch (error) {
      throw cannotRead(path, error);
    }
  } else return yield { file: path, read: () => readText(path) };
  if (!found && !exclude) throw new UserError(`${path} contains no .yaml, .yml or .json file.`);
}
