import { fullName, readObject, typeOfRaw } from '../kube/kinds.ts';
import { UserError } from '../util/errors.ts';
import { A_TIME, isRecord, type Mismatch } from '../util/prune.ts';
import { truncate } from '../util/text.ts';
import { dotted, type Path } from './document.ts';
import type { SourceObject } from './objects.ts';
import { labelOf } from './text.ts';

function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((value, key) => Reflect.get(Object(value), key), root);
}

/**
 * Throws if a time is unreadable, because verdicts depend on times. Otherwise returns a warning about the first field
 * of the wrong type. `at` leads to an object inside the source, as in a review.
 */
export function refuseUnreadableTimes(source: SourceObject, at: Path = []): string | undefined {
  const raw = valueAt(source.value, at);
  if (!isRecord(raw)) return undefined;
  const mismatches: Mismatch[] = [];
  const read = readObject(typeOfRaw(raw), raw, { mismatches });
  const { path, expected } = mismatches.find(({ expected }) => expected === A_TIME) ?? mismatches[0] ?? {};
  if (!path) return undefined;
  const place = `${labelOf(source.file)}:${source.lineOf([...at, ...path])}: ${raw.kind ?? 'object'} ${fullName(read)}`;
  const actual = truncate(JSON.stringify(valueAt(raw, path)), 60);
  const problem = `${place}: ${dotted(path)} must be ${expected}, not ${actual}.`;
  if (expected === A_TIME) throw new UserError(problem);
  return problem;
}
