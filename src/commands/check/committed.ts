import type { SourceObject } from '../../files/objects.ts';
import { annotationsIn } from '../../kube/annotations.ts';
import { KINDS, kindOf } from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { valueAt } from '../../kube/pods/workload-table.ts';
import type { Exception } from '../../output/findings/exceptions.ts';

/** The allow annotations in a manifest. From git they are applied again and again, long after the emergency. */
export function committedIn({ value, file, lineOf }: SourceObject, defaultNamespace: string): Exception[] {
  const [kind, known] = [String(value.kind), kindOf(value)];
  const namespace =
    known && !KINDS[known].namespaced ? undefined : String(valueAt(value, 'metadata.namespace') ?? defaultNamespace);
  return annotationsIn(value).flatMap(({ path, annotations }) => {
    const allowed = annotations[ANNOTATIONS.allow];
    if (allowed === undefined) return [];
    return {
      annotation: ANNOTATIONS.allow,
      value: allowed,
      until: annotations[ANNOTATIONS.allowUntil],
      kind,
      type: kind.toLowerCase(),
      namespace,
      name: String(valueAt(value, 'metadata.name') ?? ''),
      inTemplate: path !== 'metadata',
      file,
      line: lineOf([...path.split('.'), 'annotations', ANNOTATIONS.allow]),
    };
  });
}
