import { type Api, statusOf } from '../../cluster/client/api.ts';
import { refusalOfChanges } from '../../gate/decisions/plan-changes.ts';
import { NO_IMPACT } from '../../impact/types.ts';
import { describeObject, identityOf, type KubeObject } from '../../kube/kinds.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { Outcome, Pending, StepOutcome } from '../../output/operation.ts';
import { mapAsync } from '../../util/concurrent.ts';
import { messageOf } from '../../util/errors.ts';
import { SECOND } from '../../util/time.ts';
import { freshView } from './current.ts';
import { type Journal, openJournal } from './journal.ts';
import { type OperationStep, type Plan, RefusalError, refuseOn, type WriteResult } from './plan.ts';
import { missingRbac } from './rbac.ts';

/** The object is gone or has changed, or the server is busy. The next poll reads it again. */
const RETRIABLE = [404, 409, 429];
/** Most steps end at once, so the first polls are close together. */
const FIRST_PAUSE = 200;
const LONGEST_PAUSE = 2 * SECOND;
/** A failed poll is repeated for this long, since the API server may be restarting. Nothing is written meanwhile. */
const RETRY_FOR = 30 * SECOND;
/** The plan is checked before each step's first write. A step that keeps writing checks it again this often. */
const RECHECK_EVERY = 5 * SECOND;

interface RunOptions {
  readonly api: Api;
  readonly dryRun?: boolean;
  /** From the confirmation on. 0 for no limit. */
  readonly timeout: number;
  /** Ends the run once the writes in flight have been recorded. */
  readonly signal: AbortSignal;
  /** Asked only when nothing else is in the way, and there is something to write. */
  readonly confirm: () => Promise<boolean>;
  readonly onWaiting: (index: number, remaining: readonly Pending[]) => void;
  readonly onStepDone: (index: number, outcome: StepOutcome) => void;
}

type Result = Outcome['result'];

interface Run extends RunOptions {
  readonly plan: Plan;
  readonly journal: Journal;
  readonly deadline: number;
}

function stopped({ api, signal, deadline }: Run): Result | undefined {
  if (signal.aborted) return 'interrupted';
  return api.clock.monotonic() >= deadline ? 'timed-out' : undefined;
}

function keyOf(object: KubeObject): string {
  return object.metadata.uid ?? identityOf(object);
}

async function poll(step: OperationStep, run: Run): Promise<readonly Pending[]> {
  const { clock } = run.api;
  for (const giveUpAt = clock.monotonic() + RETRY_FOR; ; await clock.sleep(LONGEST_PAUSE, run.signal)) {
    try {
      const listed = await step.remaining();
      refuseOn(await run.plan.invariant?.());
      return listed;
    } catch (error) {
      if (error instanceof RefusalError || stopped(run) || clock.monotonic() >= giveUpAt) throw error;
    }
  }
}

function laterOrThrow(object: KubeObject, error: unknown): WriteResult {
  if (error instanceof RefusalError) throw error;
  if (!RETRIABLE.includes(statusOf(error) ?? 0)) throw new Error(`${describeObject(object)}: ${messageOf(error)}`);
  return { state: 'later', text: `could not be written yet: ${messageOf(error)}` };
}

/** One step in one run: what it has written, and what it still waits for. */
class StepRun implements StepOutcome {
  state: StepOutcome['state'] = 'not-started';
  readonly written: KubeObject[] = [];
  readonly leftAlone: StepOutcome['leftAlone'][number][] = [];
  readonly warnings: string[] = [];
  readonly #results = new Map<string, WriteResult>();
  #listed: readonly Pending[] = [];
  #checkedAt = Number.NEGATIVE_INFINITY;

  get remaining(): Pending[] {
    return this.#listed.flatMap((pending) => {
      const result = this.#results.get(keyOf(pending.object));
      if (result?.state === 'left-alone') return [];
      return result?.state === 'later' ? { ...pending, text: result.text } : pending;
    });
  }

  async finish(step: OperationStep, index: number, run: Run): Promise<Result> {
    const { clock } = run.api;
    this.state = 'unfinished';
    for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      this.#listed = await poll(step, run);
      if (this.remaining.length === 0) break;
      const result = stopped(run);
      if (result) return result;
      if (await this.#writeDue(step, run)) continue;
      if (this.remaining.length === 0) break;
      run.onWaiting(index, this.remaining);
      await clock.sleep(Math.max(0, Math.min(pause, run.deadline - clock.monotonic())), run.signal);
    }
    this.state = 'done';
    run.onStepDone(index, this);
    return 'done';
  }

  async #checkPlan({ plan, api }: Run): Promise<void> {
    if (api.clock.monotonic() - this.#checkedAt < RECHECK_EVERY) return;
    const current = await plan.impactNow?.(freshView(api));
    if (current) refuseOn(refusalOfChanges(plan.impact ?? NO_IMPACT, current) ?? (await plan.refusalNow?.(current)));
    this.#checkedAt = api.clock.monotonic();
  }

  /** Says whether it wrote. After a failure or a refusal no new write begins, but those in flight are recorded. */
  async #writeDue(step: OperationStep, run: Run): Promise<boolean> {
    const isDue = (object: KubeObject): boolean =>
      (this.#results.get(keyOf(object))?.state ?? 'later') === 'later' && (step.isDue?.(object) ?? true);
    const due = this.#listed.map(({ object }) => object).filter(isDue);
    const { write } = step;
    if (!write || due.length === 0) return false;
    refuseOn(await step.precondition?.());
    await this.#checkPlan(run);
    if (this.#results.size === 0) await step.prepare?.();
    const before = this.written.length;
    const errors: unknown[] = [];
    const writeOne = async (object: KubeObject): Promise<void> => {
      if (errors.length > 0 || stopped(run)) return;
      const result = await write(object).catch((error: unknown) => laterOrThrow(object, error));
      this.#results.set(keyOf(object), result);
      if (result.state === 'left-alone') this.leftAlone.push({ object, reason: result.reason });
      if (result.state !== 'written') return;
      this.written.push(result.object ?? object);
      if (result.warning) this.warnings.push(result.warning);
      await run.journal.record(result.object ?? object, result.text);
    };
    await mapAsync(due, (object) => writeOne(object).catch((error: unknown) => errors.push(error)));
    if (errors.length > 0) throw errors[0];
    return this.written.length > before;
  }
}

/** Checks RBAC, asks for confirmation, and runs the steps in order. It never rejects: a failure is an outcome too. */
export function runPlan(plan: Plan, options: RunOptions): Promise<Outcome> {
  const { api, dryRun, timeout, confirm } = options;
  const steps = plan.steps.map(() => new StepRun());
  let journal: Journal | undefined;
  const outcome = (result: Result, reasons: readonly Refusal[] = []): Outcome => {
    const remaining = steps.find(({ state }) => state === 'unfinished')?.remaining ?? [];
    const warnings = steps.flatMap((step) => step.warnings).concat(journal?.warning ?? []);
    return { result, reasons, steps, remaining, user: journal?.user, warnings };
  };
  const runSteps = async (run: Run): Promise<Outcome> => {
    for (const [index, step] of plan.steps.entries()) {
      const result = await (steps[index] as StepRun).finish(step, index, run);
      if (result !== 'done') return outcome(result);
    }
    return outcome('done');
  };
  const start = async (): Promise<Outcome> => {
    if (plan.refusals.length > 0) return outcome('refused', plan.refusals);
    journal = await openJournal(api, plan);
    const missing = await missingRbac(api, [...plan.steps.flatMap(({ rbac = [] }) => rbac), ...journal.rbac]);
    if (missing) return outcome('failed', [missing]);
    if (dryRun) return outcome('dry-run');
    if (plan.steps.some(({ write }) => write) && !(await confirm())) return outcome('declined');
    return runSteps({ ...options, plan, journal, deadline: api.clock.monotonic() + (timeout || Infinity) });
  };
  return start().catch((error: unknown) =>
    error instanceof RefusalError
      ? outcome('refused', [error.refusal])
      : outcome('failed', [{ code: 'error', text: messageOf(error) }]),
  );
}
