import { type SourceObject, visitObjects } from '../../files/objects.ts';
import { type OtherFile, type Source, sourcesIn } from '../../files/sources.ts';
import { labelOf } from '../../files/text.ts';
import { refuseUnreadableTimes } from '../../files/times.ts';
import { UserError } from '../../util/errors.ts';
import { plural } from '../../util/text.ts';
import { DumpContents } from './contents.ts';
import { inferKind } from './kindless.ts';

const MAX_WARNINGS = 20;

/** `risky`: what was skipped may contain Terminating objects. */
type Skip = (what: string, problem: string, risky?: boolean) => void;

const metadataOf = ({ value }: SourceObject): Record<string, unknown> => Object(value.metadata);
const isDeleted = (object: SourceObject): boolean => Boolean(metadataOf(object).deletionTimestamp);

/**
 * Reads all of a file or none of it, because half a dump would look complete. A folder or an archive may hold bad files
 * and other files, but one that was `named` must hold objects. Undefined if there is not even a List.
 */
async function objectsOf(
  { file, read }: Source,
  named: boolean,
  contents: DumpContents,
  skip: Skip,
): Promise<SourceObject[] | undefined> {
  const label = labelOf(file);
  const lists: Record<string, unknown>[] = [];
  const objects: SourceObject[] = [];
  const kindless: SourceObject[] = [];
  let text = '';
  try {
    text = await read();
    visitObjects(text, file, {
      onList: (list) => lists.push(list),
      onObject: (object) => objects.push(object),
      onKindless: (object) => {
        const kind = inferKind(object.value, file);
        if (kind) objects.push({ ...object, value: { ...object.value, kind } });
        else if (metadataOf(object).name) kindless.push(object);
      },
    });
  } catch (error) {
    if (named || !(error instanceof UserError)) throw error;
    const mayHoldPods = /(^|[\\/])pods([\\/][^\\/]+|\.\w+)$/.test(file) || /deletionTimestamp|containers/.test(text);
    return void skip('a file', error.message, mayHoldPods);
  }
  const isEmpty = lists.length + objects.length === 0;
  if (kindless[0]) {
    const problem = `${label}:${kindless[0].lineOf([])}: the object has no "kind".`;
    if (named && objects.length === 0) throw new UserError(problem);
    skip(plural(kindless.length, 'object'), problem, kindless.some(isDeleted));
  } else if (isEmpty && named) throw noObjectsIn(label);
  else if (isEmpty && text.includes('deletionTimestamp'))
    skip('a file', `${label} mentions a deletionTimestamp, but contains no Kubernetes object or List.`, true);
  contents.logs.addText(text, label);
  for (const list of lists) contents.addList(list, label);
  return isEmpty ? undefined : objects;
}

const noObjectsIn = (label = ''): UserError => new UserError(`${label} is empty, or contains no Kubernetes object.`);

/** Reads files, folders and archives. `warn` is told what was skipped. */
export async function readDump(
  paths: readonly string[],
  warn: (line: string) => void,
  contents = new DumpContents(),
): Promise<DumpContents> {
  const riskySkips: string[] = [];
  const otherSkips: string[] = [];
  const skip: Skip = (what, problem, risky) => (risky ? riskySkips : otherSkips).push(`skipped ${what}: ${problem}`);
  const onPacked = (file: string): void =>
    skip('a file', `${file} is an archive. Unpack it, or pass it directly if it is tar or gzip.`);
  const onOther = (other: OtherFile): void => contents.logs.addFile(other);
  let [sawObjects, sawDeletion] = [false, false];
  const add = async (source: Source, named: boolean): Promise<void> => {
    const objects = await objectsOf(source, named, contents, skip);
    sawObjects ||= objects !== undefined;
    for (const object of objects ?? []) {
      const mistyped = refuseUnreadableTimes(object);
      if (mistyped) skip('a field', mistyped);
      contents.add(object.value);
      sawDeletion ||= isDeleted(object);
    }
  };
  try {
    for (const path of paths)
      for await (const source of sourcesIn(path, { onPacked, onOther })) await add(source, source.file === path);
  } finally {
    // The risky ones come first, so that a long list is not cut before them.
    const lines = [...riskySkips, ...otherSkips];
    for (const line of lines.slice(0, MAX_WARNINGS)) warn(line);
    if (lines.length > MAX_WARNINGS) warn(`and ${plural(lines.length - MAX_WARNINGS, 'more warning')}`);
  }
  if (!sawObjects) throw noObjectsIn(paths[0]);
  // Otherwise the answer would be that all is well.
  if (riskySkips.length > 0 && !sawDeletion)
    throw new UserError('the skipped files may contain Terminating objects. Fix them, or pass only the other files.');
  return contents;
}
