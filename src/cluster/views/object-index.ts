import { involvedObjectOf } from '../../kube/event.ts';
import { byName, type KubeEvent, type KubeObject, ownersOf } from '../../kube/kinds.ts';
import { selects } from '../../kube/selector.ts';
import { passesFilters, type Query } from '../../kube/view.ts';
import { indexBy } from '../../util/collections.ts';
import { isRecord } from '../../util/prune.ts';

function fieldOf(object: KubeObject, field: string): string {
  const [first = '', ...rest] = field.split('.');
  const root = first === 'involvedObject' ? involvedObjectOf(object as KubeEvent) : object[first as keyof KubeObject];
  const value = rest.reduce<unknown>((parent, key) => (isRecord(parent) ? parent[key] : undefined), root);
  return typeof value === 'string' || typeof value === 'boolean' ? String(value) : '';
}

/** Objects of one kind, which answers each query in time proportional to its answer. */
export class ObjectIndex<T extends KubeObject> {
  readonly #objects: readonly T[];
  readonly #indexes = new Map<string, Map<string, T[]>>();

  constructor(objects: Iterable<T>) {
    this.#objects = [...objects].sort(byName);
  }

  get(name: string, namespace: string | undefined): T | undefined {
    return this.select({ namespace, fields: { 'metadata.name': name } })[0];
  }

  select(query: Query): T[] {
    const { namespace, fields, labels, ownedBy } = query;
    const wanted: Record<string, string> = { ...fields, ...(namespace && { 'metadata.namespace': namespace }) };
    const keys = Object.keys(wanted).sort();
    const name = `${keys}${ownedBy ? ' by owner' : ''}`;
    const index = this.#indexes.get(name) ?? this.#indexBy(keys, Boolean(ownedBy));
    this.#indexes.set(name, index);
    return (index.get([...keys.map((key) => wanted[key]), ownedBy].join('\0')) ?? []).filter(
      (object) => passesFilters(object, query) && (!labels || selects({ matchLabels: labels }, object.metadata.labels)),
    );
  }

  #indexBy(keys: readonly string[], byOwner: boolean): Map<string, T[]> {
    return indexBy(this.#objects, (object) => {
      const owners = byOwner ? ownersOf(object).map(({ uid }) => uid) : [undefined];
      return owners.map((uid) => [...keys.map((key) => fieldOf(object, key)), uid].join('\0'));
    });
  }
}
