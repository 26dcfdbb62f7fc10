import { nameOf } from '../../kube/kinds.ts';
import {
  type AnyLookup,
  around,
  type ClusterView,
  found,
  lookupKey,
  objectsIn,
  observed,
  type Question,
  wasCutShort,
} from '../../kube/view.ts';

export type Memo = Map<string, Promise<AnyLookup>>;

/** Shares lookups, those under way included, and answers a `get` from any list that it has seen. */
export function memoized(view: ClusterView, shared?: Memo): ClusterView {
  const memo: Memo = shared ?? new Map();
  const keep = (answer: AnyLookup, question: Question): void => {
    // The next request may have more time.
    if (shared && wasCutShort(answer)) memo.delete(lookupKey(question.type, question));
    if (answer.state !== 'found' || question.name !== undefined || question.ownerKinds) return;
    for (const object of objectsIn(answer)) {
      const key = lookupKey(question.type, { name: nameOf(object), namespace: object.metadata.namespace });
      if (!memo.has(key)) memo.set(key, Promise.resolve(found(object, answer.at)));
    }
  };
  return around(observed(view, keep), (question, ask) => {
    const key = lookupKey(question.type, question);
    const answer = memo.get(key) ?? ask();
    memo.set(key, answer);
    return answer;
  });
}
