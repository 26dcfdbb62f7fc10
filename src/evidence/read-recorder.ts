// Records every read of one answer, so that no call site has to remember to report a failure or to save it in a dump.
import { findingKey } from '../cluster/dump/findings.ts';
import { REFUSED_BY_GRACEGUARD } from '../kube/admission/admission-errors.ts';
import { qualifiedResource } from '../kube/discovery.ts';
import type { FailedRead } from '../kube/failed-read.ts';
import { guessType, identityOf, type KubeObject, ofKind, type Pod, resourceTypeOf } from '../kube/kinds.ts';
import type { LogFinding, LogSearch } from '../kube/logs.ts';
import {
  type AnyLookup,
  type ClusterView,
  FORBIDDEN,
  lookupKey,
  objectsIn,
  observed,
  type Probe,
  probeKey,
} from '../kube/view.ts';
import { byKey, uniqueBy } from '../util/collections.ts';

interface Read extends Omit<FailedRead, 'reason' | 'forbidden'> {
  readonly answer: AnyLookup<unknown>;
  /** It was made only through `hints`. */
  readonly isHint?: boolean;
}

/** These are never among the `failures`, because a log adds to an answer and does not decide it. */
export function unreadLogs(findings: Iterable<LogFinding>): FailedRead[] {
  const byPod = new Map(
    [...findings].flatMap(({ unread }) => unread).map((log) => [`${log.namespace}/${log.pod}`, log]),
  );
  return byKey(byPod).map(([, { namespace, pod: name, reason }]) => {
    return { verb: 'get', resource: 'pods/log', namespace, name, reason, forbidden: reason === FORBIDDEN.reason };
  });
}

/** Passes lookups, dry runs and searches of logs through. */
export class ReadRecorder {
  readonly view: ClusterView;
  readonly hints: ClusterView;
  readonly probe: Probe | undefined;
  readonly logs: LogSearch | undefined;
  /** By `findingKey`. */
  readonly findings = new Map<string, LogFinding>();
  /** By `lookupKey` or `probeKey`. */
  readonly reads = new Map<string, Read>();

  constructor(view: ClusterView, probe?: Probe, logs?: LogSearch) {
    this.logs =
      logs &&
      (async (question) => {
        const finding = await logs(question);
        const key = findingKey(question);
        if (!this.findings.get(key)?.error) this.findings.set(key, finding);
        return finding;
      });
    this.view = this.#recording(view, false);
    this.hints = this.#recording(view, true);
    this.probe =
      probe &&
      (async (object, step) => {
        const answer = await probe(object, step);
        const { namespace, name } = object.metadata;
        const verb = step ? 'dry-run-eviction' : 'dry-run';
        const resource = qualifiedResource(guessType(object));
        this.reads.set(probeKey(object, step), { verb, resource, namespace, name, answer });
        return answer;
      });
  }

  #recording(view: ClusterView, forHints: boolean): ClusterView {
    return observed(view, (answer, { type, ...query }) => {
      const [{ namespace, name }, key] = [query, lookupKey(type, query)];
      const resource = type === 'APIResource' ? undefined : qualifiedResource(resourceTypeOf(type));
      const verb = name === undefined ? 'list' : 'get';
      if (forHints && this.reads.has(key)) return;
      this.reads.set(key, { verb: resource ? verb : 'discover', resource, namespace, name, answer, isHint: forHints });
    });
  }

  get failures(): FailedRead[] {
    return this.#failed(false);
  }

  /** What would only have added to the answer. */
  get unreadHints(): FailedRead[] {
    return [...this.#failed(true), ...unreadLogs(this.findings.values())];
  }

  /** A kind that a file does not have is not a failure. */
  #failed(ofHints: boolean): FailedRead[] {
    const all = [...this.reads.values()].flatMap(({ answer, isHint = false, ...read }) =>
      isHint === ofHints &&
      answer.state === 'unknown' &&
      answer.code !== 'omitted' &&
      answer.reason !== REFUSED_BY_GRACEGUARD
        ? [{ ...read, reason: answer.reason, forbidden: answer.code === 'forbidden' }]
        : [],
    );
    return byKey(new Map(all.map((failure) => [Object.values(failure).join(' '), failure]))).map(([, each]) => each);
  }

  /** In the order in which they were read, and as often. */
  get objects(): KubeObject[] {
    const lookups = [...this.reads.values()].filter(({ verb }) => !verb.startsWith('dry-run'));
    return lookups.flatMap(({ answer }) => objectsIn(answer as AnyLookup));
  }

  get pods(): Pod[] {
    return uniqueBy(ofKind(this.objects, 'Pod'), identityOf);
  }
}
