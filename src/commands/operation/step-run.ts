import pMap from 'p-map';
import { statusOf } from '../../cluster/client/api.ts';
import { describeObject, identityOf, type KubeObject } from '../../kube/kinds.ts';
import type { Pending, StepOutcome } from '../../output/operation.ts';
import { messageOf, UserError } from '../../util/errors.ts';
import { type OperationStep, RefusalError, refuseOn, type WriteResult } from './plan.ts';

const WRITES_AT_ONCE = 8;
/** The object is gone or has changed, or the server is busy. The next poll reads it again. */
const RETRIABLE = [404, 409, 429];

function keyOf(object: KubeObject): string {
  return object.metadata.uid ?? identityOf(object);
}

export interface WriteHooks {
  /** Throws if the plan must not continue. */
  checkPlan(): Promise<void>;
  record(object: KubeObject, text: string): Promise<void>;
  mayContinue(): boolean;
}

/** One step in one run: what it has written, and what it still waits for. */
export class StepRun implements StepOutcome {
  readonly step: OperationStep;
  state: StepOutcome['state'] = 'not-started';
  readonly written: KubeObject[] = [];
  readonly leftAlone: StepOutcome['leftAlone'][number][] = [];
  readonly warnings: string[] = [];
  #listed: readonly Pending[] = [];
  readonly #results = new Map<string, WriteResult>();

  constructor(step: OperationStep) {
    this.step = step;
  }

  get remaining(): Pending[] {
    return this.#listed.flatMap((pending) => {
      const result = this.#results.get(keyOf(pending.object));
      if (result?.state === 'left-alone') return [];
      return result?.state === 'later' ? { ...pending, text: result.text } : pending;
    });
  }

  async poll(): Promise<void> {
    this.#listed = await this.step.remaining();
  }

  /**
   * Writes each remaining object that has had no write, and says whether it wrote any. After a failure or a refusal,
   * no new write begins, but those in flight finish and are recorded.
   */
  async writeDue({ checkPlan, record, mayContinue }: WriteHooks): Promise<boolean> {
    const isDue = (object: KubeObject): boolean =>
      (this.#results.get(keyOf(object))?.state ?? 'later') === 'later' && (this.step.isDue?.(object) ?? true);
    const due = this.step.write ? this.#listed.map(({ object }) => object).filter(isDue) : [];
    if (due.length === 0) return false;
    refuseOn(await this.step.precondition?.());
    await checkPlan();
    if (this.#results.size === 0) await this.step.prepare?.();
    const before = this.written.length;
    const errors: unknown[] = [];
    const writeOne = async (object: KubeObject): Promise<void> => {
      if (errors.length > 0 || !mayContinue()) return;
      const result = await this.#write(object);
      this.#results.set(keyOf(object), result);

      if (result.state === 'left-alone') this.leftAlone.push({ object, reason: result.reason });
      if (result.state !== 'written') return;
      this.written.push(result.object ?? object);
      if (result.warning) this.warnings.push(result.warning);
      await record(result.object ?? object, result.text);
    };
    await pMap(due, (object) => writeOne(object).catch((error: unknown) => errors.push(error)), {
      concurrency: WRITES_AT_ONCE,
    });
    if (errors.length > 0) throw errors[0];
    return this.written.length > before;
  }

  async #write(object: KubeObject): Promise<WriteResult> {
    try {
      return (await this.step.write?.(object)) ?? { state: 'unchanged' };
    } catch (error) {
      if (error instanceof RefusalError) throw error;
      if (RETRIABLE.includes(statusOf(error) ?? 0))
        return { state: 'later', text: `could not be written yet: ${messageOf(error)}` };
      throw new UserError(`${describeObject(object)}: ${messageOf(error)}`);
    }
  }
}
