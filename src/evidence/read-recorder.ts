// Records every read that fails during one answer, so that no call site has to remember to report it.
import { REFUSED_BY_GRACEGUARD } from '../kube/admission/admission-errors.ts';
import { qualifiedResource } from '../kube/discovery.ts';
import type { FailedRead } from '../kube/failed-read.ts';
import { guessType, identityOf, kindKey, nameOf, type Pod, resourceTypeOf } from '../kube/kinds.ts';
import {
  type AnyLookup,
  type ClusterView,
  objectsIn,
  observed,
  type Probe,
  type Question,
  type Unknown,
} from '../kube/view.ts';
import { uniqueBy } from '../util/collections.ts';

/** Passes lookups and dry runs through. A kind that a file does not have is not a failure. */
export class ReadRecorder {
  readonly view: ClusterView;
  readonly probe: Probe | undefined;
  readonly #failures = new Map<string, FailedRead>();
  /** A memo gives the same answer many times, so the pods in it are taken out only once, at the end. */
  readonly #podAnswers = new Set<AnyLookup>();

  constructor(view: ClusterView, probe?: Probe) {
    this.view = observed(view, (answer, question) => this.#noteLookup(answer, question));
    this.probe =
      probe &&
      (async (object, step) => {
        const answer = await probe(object, step);
        if (answer.state === 'unknown' && answer.reason !== REFUSED_BY_GRACEGUARD) {
          const verb = step === 'eviction' ? 'dry-run-eviction' : 'dry-run';
          const resource = qualifiedResource(guessType(object));
          this.#add({ verb, resource, namespace: object.metadata.namespace, name: nameOf(object) }, answer);
        }
        return answer;
      });
  }

  /** In the same order, whatever order the answers came in. */
  get failures(): FailedRead[] {
    return [...this.#failures].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, failure]) => failure);
  }

  /** Every pod that was read. */
  get pods(): Pod[] {
    return uniqueBy([...this.#podAnswers].flatMap(objectsIn), identityOf) as Pod[];
  }

  #noteLookup(answer: AnyLookup, { type, namespace, name }: Question): void {
    if (kindKey(type) === 'Pod') this.#podAnswers.add(answer);
    if (answer.state !== 'unknown') return;
    if (type === 'APIResource') this.#add({ verb: 'discover', resource: undefined, namespace, name }, answer);
    else {
      const resource = qualifiedResource(resourceTypeOf(type));
      this.#add({ verb: name === undefined ? 'list' : 'get', resource, namespace, name }, answer);
    }
  }

  #add(read: Omit<FailedRead, 'reason' | 'forbidden'>, { code, reason }: Unknown<unknown>): void {
    if (code === 'omitted') return;
    const key = [read.verb, read.resource, read.namespace, read.name, reason].join(' ');
    this.#failures.set(key, { ...read, reason, forbidden: code === 'forbidden' });
  }
}
