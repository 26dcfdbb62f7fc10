import type { Api } from '../../cluster/client/api.ts';
import { refusalOfChanges } from '../../gate/decisions/plan-changes.ts';
import { NO_IMPACT } from '../../impact/types.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { Outcome, Pending, StepOutcome } from '../../output/operation.ts';
import { messageOf } from '../../util/errors.ts';
import { SECOND } from '../../util/time.ts';
import { freshView } from './current.ts';
import { type Journal, openJournal } from './journal.ts';
import { type Plan, RefusalError, refuseOn } from './plan.ts';
import { missingRbac } from './rbac.ts';
import { StepRun, type WriteHooks } from './step-run.ts';

/** Most steps end at once, so the first polls are close together. */
const FIRST_PAUSE = 200;
const LONGEST_PAUSE = 2 * SECOND;
/** A failed poll is repeated for this long, since the API server may be restarting. Nothing is written meanwhile. */
const RETRY_FOR = 30 * SECOND;
/** The plan is checked before each step's first write. A step that keeps writing checks it again this often. */
const RECHECK_EVERY = 5 * SECOND;

export interface RunOptions {
  readonly api: Api;
  readonly dryRun: boolean;
  /** From the confirmation on. Undefined for no limit. */
  readonly timeout: number | undefined;
  /** Ends the run once the writes in flight have been recorded. */
  readonly signal: AbortSignal;
  /** Asked only when nothing else is in the way, and there is something to write. */
  readonly confirm: () => Promise<boolean>;
  readonly onWaiting: (index: number, remaining: readonly Pending[]) => void;
  readonly onStepDone: (index: number, outcome: StepOutcome) => void;
}

type Result = Outcome['result'];

class Run {
  readonly #plan: Plan;
  readonly #options: RunOptions;
  readonly #steps: readonly StepRun[];
  #unrecorded: string | undefined;
  #journal: Journal | undefined;
  #deadline = Number.POSITIVE_INFINITY;

  constructor(plan: Plan, options: RunOptions) {
    this.#plan = plan;
    this.#options = options;
    this.#steps = plan.steps.map((step) => new StepRun(step));
  }

  outcome(result: Result, reasons: readonly Refusal[] = []): Outcome {
    const remaining = this.#steps.find(({ state }) => state === 'unfinished')?.remaining ?? [];

    const warnings = this.#steps.flatMap((step) => step.warnings);
    if (this.#unrecorded) warnings.push(`Could not record every change in an Event: ${this.#unrecorded}`);
    return { result, reasons, steps: this.#steps, remaining, user: this.#journal?.user, warnings };
  }

  async toEnd(): Promise<Outcome> {
    const { api, dryRun, timeout, confirm, onStepDone } = this.#options;
    const { refusals, steps } = this.#plan;
    if (refusals.length > 0) return this.outcome('refused', refusals);
    this.#journal = await openJournal(api, this.#plan);
    const missing = await missingRbac(api, [...steps.flatMap(({ rbac = [] }) => rbac), ...this.#journal.rbac]);
    if (missing) return this.outcome('failed', [missing]);
    if (dryRun) return this.outcome('dry-run');
    if (steps.some(({ write }) => write) && !(await confirm())) return this.outcome('declined');

    this.#deadline = api.clock.monotonic() + (timeout ?? Number.POSITIVE_INFINITY);
    for (const [index, step] of this.#steps.entries()) {
      step.state = 'unfinished';
      const stopped = await this.#finish(step, index);
      if (stopped) return this.outcome(stopped);
      step.state = 'done';
      onStepDone(index, step);
    }
    return this.outcome('done');
  }

  #stopped(): Result | undefined {
    if (this.#options.signal.aborted) return 'interrupted';
    return this.#options.api.clock.monotonic() >= this.#deadline ? 'timed-out' : undefined;
  }

  /** Undefined once the step is done. */
  async #finish(step: StepRun, index: number): Promise<Result | undefined> {
    const { api, signal, onWaiting } = this.#options;
    let checkedAt = Number.NEGATIVE_INFINITY;
    const hooks: WriteHooks = {
      checkPlan: async () => {
        if (api.clock.monotonic() - checkedAt < RECHECK_EVERY) return;
        await this.#checkPlan();
        checkedAt = api.clock.monotonic();
      },
      record: async (object, text) =>
        this.#journal?.record(object, text).catch((error: unknown) => {
          this.#unrecorded ??= messageOf(error);
        }),
      mayContinue: () => !this.#stopped(),
    };
    for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      await this.#poll(step);
      if (step.remaining.length === 0) return undefined;
      const stopped = this.#stopped();
      if (stopped) return stopped;
      if (await step.writeDue(hooks)) continue;
      if (step.remaining.length === 0) return undefined;
      onWaiting(index, step.remaining);
      await api.clock.sleep(Math.max(0, Math.min(pause, this.#deadline - api.clock.monotonic())), signal);
    }
  }

  async #checkPlan(): Promise<void> {
    const plan = this.#plan;
    const current = await plan.impactNow?.(freshView(this.#options.api));
    if (current) refuseOn(refusalOfChanges(plan.impact ?? NO_IMPACT, current) ?? (await plan.refusalNow?.(current)));
  }

  async #poll(step: StepRun): Promise<void> {
    const { api, signal } = this.#options;
    const giveUpAt = api.clock.monotonic() + RETRY_FOR;
    for (;;) {
      try {
        await step.poll();
        return refuseOn(await this.#plan.invariant?.());
      } catch (error) {
        if (error instanceof RefusalError || this.#stopped() || api.clock.monotonic() >= giveUpAt) throw error;
        await api.clock.sleep(LONGEST_PAUSE, signal);
      }
    }
  }
}

/** Checks RBAC, asks for confirmation, and runs the steps in order. It never rejects: a failure is an outcome too. */
export function runPlan(plan: Plan, options: RunOptions): Promise<Outcome> {
  const run = new Run(plan, options);
  return run
    .toEnd()
    .catch((error: unknown) =>
      error instanceof RefusalError
        ? run.outcome('refused', [error.refusal])
        : run.outcome('failed', [{ code: 'error', text: messageOf(error) }]),
    );
}
