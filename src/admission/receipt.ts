// How `doctor` learns that a request arrived. An answer in audit mode looks like a call that failed open.
// So a dry run can ask for a receipt, and gets one as a warning. A real request never does.

import type { CustomRoute } from './custom-routes.ts';

const PREFIX = 'graceguard receipt: ';

export const ROUTES = ['mutate', 'validate'] as const;
export type Route = (typeof ROUTES)[number];

export interface Receipt {
  readonly route: Route;
  readonly mode: string;
  readonly policy: string;
  /** Whether the policy files have since changed, and been rejected. */
  readonly policyRejected: boolean;
  /** The custom kinds that it lists, and that must be registered. Release 0.1.0 does not say. */
  readonly workloads?: readonly string[];
  /** The first few kinds of request that its custom rules need. A long warning would be cut. */
  readonly customRoutes?: readonly CustomRoute[];
  readonly expires: number;
}

export function receiptText(receipt: Receipt): string {
  return PREFIX + JSON.stringify(receipt);
}

export function receiptsIn(warnings: readonly string[]): Receipt[] {
  return warnings.filter((text) => text.startsWith(PREFIX)).map((text) => JSON.parse(text.slice(PREFIX.length)));
}
