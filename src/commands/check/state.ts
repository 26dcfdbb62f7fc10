import { DumpContents } from '../../cluster/dump/contents.ts';
import { dumpView } from '../../cluster/dump/view.ts';
import { ObjectIndex } from '../../cluster/views/object-index.ts';
import { identityOf, isWhole, type KubeObject, kindKey, resourceTypeOf } from '../../kube/kinds.ts';
import { ABSENT, type AnyLookup, around, type ClusterView, found, omitted, type Question } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { groupBy, uniqueBy } from '../../util/collections.ts';
import { isRecord } from '../../util/prune.ts';
import { withDefaults } from './defaults.ts';
import { typeOfManifest } from './manifest-type.ts';

/** By `kindKey`. Of two copies of an object, the later one is kept. */
export function indexedByKind(objects: readonly KubeObject[]): Map<string, ObjectIndex<KubeObject>> {
  const byKind = groupBy(uniqueBy(objects.toReversed(), identityOf), kindKey);
  return new Map([...byKind].map(([kind, alike]) => [kind, new ObjectIndex(alike)]));
}

/** The objects of `--state`. A custom rule may read any field, so for those it also keeps each object whole. */
export class State extends DumpContents {
  readonly #policy: Policy;
  readonly #whole: KubeObject[] = [];
  /** The kinds of the typed lists, such as a KafkaTopicList. Only one of those can show that a kind has no objects. */
  readonly #listed = new Set<string>();
  /** `graceguard dump` saves only the fields that the built-in rules read. */
  readonly #pruned = new WeakSet<object>();

  constructor(policy: Policy) {
    super();
    this.#policy = policy;
  }

  override add(raw: Record<string, unknown>): void {
    super.add(raw);
    if (this.#policy.customRules.length === 0 || this.#pruned.has(raw)) return;
    this.#whole.push(withDefaults(typeOfManifest(raw, this.#policy), raw, 'default'));
  }

  override addList(list: Record<string, unknown>, label: string): void {
    super.addList(list, label);
    this.#listed.add(kindKey({ apiVersion: String(list.apiVersion), kind: String(list.kind).replace(/List$/, '') }));
    if (list.graceguard && Array.isArray(list.items))
      for (const item of list.items.filter(isRecord)) this.#pruned.add(item);
  }

  /** `complete` says that the cluster has no other objects, so a kind that the files lack is an empty list. */
  view(now: number, { complete = false } = {}): ClusterView {
    const indexes = indexedByKind(this.#whole);
    const wholeAnswer = (question: Question): AnyLookup => {
      const { apiVersion, kind } = resourceTypeOf(question.type);
      const key = kindKey({ apiVersion, kind });
      const index = indexes.get(key);
      if (!index && !this.#listed.has(key)) return omitted('not in the state');
      if (question.name === undefined) return found(index?.select(question) ?? []);
      const object = index?.get(question.name, question.namespace);
      return object ? found(object) : { ...ABSENT, proven: false };
    };
    return around(dumpView(this, now), async (question, ask) => {
      const answer = isWhole(question.type) ? wholeAnswer(question) : await ask();
      if (!complete || answer.state !== 'unknown' || answer.code !== 'omitted') return answer;
      return question.name === undefined ? found([]) : ABSENT;
    });
  }
}
