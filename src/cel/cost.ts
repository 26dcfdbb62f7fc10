// What an evaluation costs. It is counted in steps, not timed, so that a busy machine changes no verdict.
// Evaluation is synchronous, so one counter serves all.

/** Nothing in CEL catches this, unlike a `CelError`. */
const OVER_BUDGET = new Error('it is over the cost limit');

/** V8 updates a fraction in a field in place, and would allocate each new one for a variable. */
const budget = { remaining: 0 };

export function startBudget(steps: number): void {
  budget.remaining = steps;
}

/** It is negative after an overrun. */
export function budgetLeft(): number {
  return budget.remaining;
}

/** Call it before the work, wherever the work grows with its input. */
export function spend(steps: number): void {
  budget.remaining -= steps;
  if (budget.remaining < 0) throw OVER_BUDGET;
}

/** For one pass over a text or some bytes in native code. */
export function spendOnLength(length: number): void {
  spend(length / 16);
}
