import type { Installation } from './installation.ts';

export interface Outcome {
  /** `unknown`: the check could not be made. `skip`: it does not apply. */
  readonly status: 'ok' | 'warn' | 'fail' | 'unknown' | 'skip';
  readonly message: string;
  readonly fix?: string;
}

/** A check that throws is `unknown`. Undefined means that the part is not installed, and omits the check. */
export type Check = (installation: Installation) => Promise<Outcome | undefined>;

export const ok = (message: string): Outcome => ({ status: 'ok', message });
export const skip = (message: string): Outcome => ({ status: 'skip', message });
export const warn = (message: string, fix: string): Outcome => ({ status: 'warn', message, fix });
export const fail = (message: string, fix: string): Outcome => ({ status: 'fail', message, fix });

export const REAPPLY = 'Upgrade the Helm release, or apply the manifests again.';
