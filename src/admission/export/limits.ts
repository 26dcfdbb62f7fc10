// What the API server and kubectl accept. An export that is applied only in part would silently guard less.
import { valueAt } from '../../kube/pods/workload-table.ts';
import { UserError } from '../../util/errors.ts';
import { isRecord } from '../../util/prune.ts';

/** cel-go's parser refuses a longer expression. */
const MAX_EXPRESSION_CHARACTERS = 100_000;
/** etcd takes 1.5 MiB, including the managed fields. */
const MAX_OBJECT_BYTES = 1024 * 1024;
/** All of an object's annotations. Client-side apply copies the object into one, and adds a few fields. */
const MAX_CLIENT_SIDE_BYTES = 255 * 1024;

function longestText(value: unknown): number {
  if (typeof value === 'string') return [...value].length;
  const parts = Array.isArray(value) || isRecord(value) ? Object.values(value) : [];
  return parts.reduce((most: number, part) => Math.max(most, longestText(part)), 0);
}

/** As kubectl writes it: Go's JSON takes six bytes for each of `&`, `<` and `>`. */
function appliedBytes(object: object): number {
  return Buffer.byteLength(JSON.stringify(object).replace(/[&<>]/g, '\\u0000'));
}

export function refuseOversized(object: object): void {
  const [characters, bytes] = [longestText(object), Buffer.byteLength(JSON.stringify(object))];
  if (characters <= MAX_EXPRESSION_CHARACTERS && bytes <= MAX_OBJECT_BYTES) return;
  const excess =
    characters > MAX_EXPRESSION_CHARACTERS
      ? `a CEL expression of ${characters} characters, and the limit is ${MAX_EXPRESSION_CHARACTERS}`
      : `${bytes} bytes, and the limit is ${MAX_OBJECT_BYTES}`;
  throw new UserError(
    `the policy's overrides are too large to export: ${valueAt(object, 'metadata.name')} would have ${excess}. ` +
      'Merge overrides that set the same values, select by label instead of by name, or run the webhook.',
  );
}

export function needsServerSideApply(objects: readonly object[]): boolean {
  return objects.some((object) => appliedBytes(object) > MAX_CLIENT_SIDE_BYTES);
}
