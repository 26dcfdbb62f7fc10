// How `doctor` learns that a request arrived. An answer in audit mode looks like a call that failed open.
// So a dry run can ask for a receipt, and gets one as a warning. A real request never does.

import type { Request } from '../kube/admission/request.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import type { Answer } from './response.ts';

const PREFIX = 'graceguard receipt: ';

export interface Receipt {
  readonly route: string;
  readonly mode: string;
  /** The digest of the policy in force. */
  readonly policy: string;
  /** Whether the policy files have since changed, and been rejected. */
  readonly policyRejected: boolean;
  /** The custom kinds that it lists, and that must be registered. Release 0.1.0 does not say. */
  readonly workloads?: readonly string[];
  /** When the serving certificate expires. */
  readonly expires: number;
}

export function wantsReceipt({ dryRun, object }: Request): boolean {
  return dryRun && object?.metadata.annotations?.[ANNOTATIONS.receipt] !== undefined;
}

export function withReceipt(answer: Answer, receipt: Receipt): Answer {
  const warnings = [PREFIX + JSON.stringify(receipt), ...(answer.response.warnings ?? [])];
  return { ...answer, response: { ...answer.response, warnings } };
}

export function receiptsIn(warnings: readonly string[]): Receipt[] {
  return warnings.filter((text) => text.startsWith(PREFIX)).map((text) => JSON.parse(text.slice(PREFIX.length)));
}
