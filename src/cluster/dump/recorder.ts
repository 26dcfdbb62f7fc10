import { identityOf, type KubeObject } from '../../kube/kinds.ts';
import {
  type AdmissionRefusal,
  type ClusterView,
  type ListLookup,
  type Lookup,
  lookupKey,
  objectsIn,
  observed,
  type Probe,
} from '../../kube/view.ts';
import { maskInJson } from '../../util/mask/mask.ts';
import { DUMP_VERSION, type DumpFile, probeKey } from './format.ts';
import { redact } from './redact.ts';

/** Wraps a view, and records every answer. */
export class DumpRecorder {
  readonly view: ClusterView;
  readonly probe: Probe | undefined;
  readonly #objects = new Map<string, KubeObject>();
  readonly #complete = new Set<string>();
  readonly #absent = new Set<string>();
  readonly #failed = new Map<string, string>();
  readonly #refusals = new Map<string, AdmissionRefusal>();

  constructor(source: ClusterView, probe?: Probe) {
    this.view = observed(source, (answer, question) => {
      const key = lookupKey(question.type, question);
      for (const object of objectsIn(answer)) this.#objects.set(identityOf(object), object);
      if (answer.state === 'found' && question.name === undefined) this.#complete.add(key);
      this.#note(key, answer);
    });
    this.probe =
      probe &&
      (async (object, step) => {
        const answer = await probe(object, step);
        if (answer.state === 'found') this.#refusals.set(probeKey(object, step), answer.value);
        this.#note(probeKey(object, step), answer);
        return answer;
      });
  }

  /** What has been looked up so far, without secrets. */
  toFile(): DumpFile {
    const file: DumpFile = {
      apiVersion: 'v1',
      kind: 'List',
      capturedAt: new Date(this.view.now()).toISOString(),
      graceguard: {
        version: DUMP_VERSION,
        complete: [...this.#complete].sort(),
        absent: [...this.#absent].sort(),
        failed: [...this.#failed].map(([key, reason]) => ({ key, reason })),
        refusals: [...this.#refusals].map(([key, refusal]) => ({ key, ...refusal })),
      },
      items: [...this.#objects.keys()].sort().map((key) => redact(this.#objects.get(key) as KubeObject)),
    };
    return JSON.parse(JSON.stringify(file, maskInJson));
  }

  #note(key: string, answer: Lookup<unknown> | ListLookup<unknown>): void {
    if (answer.state === 'absent') this.#absent.add(key);
    if (answer.state === 'unknown') this.#failed.set(key, answer.reason);
  }
}
