// Mistakes in a question that would otherwise get the answer "nothing is stuck".
import { qualifiedResource } from '../../kube/discovery.ts';
import type { FailedRead } from '../../kube/failed-read.ts';
import { guessType, isKind, isTerminating, type KubeObject, kindOf, labelOfObject, nameOf } from '../../kube/kinds.ts';
import { deletionOf } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { UserError } from '../../util/errors.ts';
import { didYouMean } from '../../util/nearest.ts';
import { formatTime, parseTime } from '../../util/time.ts';

/** The cluster surely has no such object, type or namespace. Among several clusters, that is an answer. */
export class NotHere extends UserError {}

/** The API server lists no objects in a namespace that does not exist, and reports no error. */
export async function requireNamespace(name: string, view: ClusterView, saved?: readonly KubeObject[]): Promise<void> {
  if (saved) {
    const names = saved.flatMap((each) => (isKind(each, 'Namespace') ? nameOf(each) : (each.metadata.namespace ?? [])));
    if (names.includes(name)) return;
    throw new UserError(`the files have nothing in namespace ${name}${didYouMean(name, new Set(names)) || '.'}`);
  }
  const lookup = await view.get('Namespace', name);
  if (lookup.state === 'found') return;
  if (lookup.state === 'absent') {
    const names = itemsIn(await view.list('Namespace')).map(nameOf);
    throw new NotHere(`namespace ${name} was not found${didYouMean(name, names) || '.'}`);
  }
  // A Role often leaves out the namespace itself. Any pod in it also shows that it exists.
  const pods = await view.list('Pod', { namespace: name });
  // If this list fails too, the answer itself reports that.
  if (pods.state === 'found' && pods.value.length === 0)
    throw new UserError(`cannot check that namespace ${name} exists (${lookup.reason}), and it has no pods.`);
}

/** A dump drops the labels of custom objects, so a selector would silently miss one that is stuck. */
export function unlabelledIn(saved: readonly KubeObject[]): FailedRead[] {
  return saved
    .filter((object) => !kindOf(object) && isTerminating(object) && !object.metadata.labels)
    .map((object) => ({
      verb: 'get',
      resource: qualifiedResource(guessType(object)),
      namespace: object.metadata.namespace,
      name: nameOf(object),
      reason: 'its labels are not in the dump',
      forbidden: false,
    }));
}

/** A saved object cannot show its state at a time before it was created or deleted. */
export function requireNowAfter(objects: readonly KubeObject[], now: number): void {
  for (const object of objects) {
    const created = parseTime(object.metadata.creationTimestamp);
    const deleted = deletionOf(object, now)?.began;
    const [event, time] = created !== undefined && now < created ? ['created', created] : ['deleted', deleted];
    if (time === undefined || now >= time) continue;
    throw new UserError(
      `--now ${formatTime(now)} is before ${labelOfObject(object)} was ${event} (${formatTime(time)}). ` +
        'Give the time at which the file was saved.',
    );
  }
}
