import type { Request } from '../kube/admission/request.ts';
import { unique } from '../util/collections.ts';
import type { Infer } from '../util/prune.ts';
import { isDenied, type Judgement } from './judge.ts';
import type { Route } from './receipt.ts';

export const DECISION_MESSAGE = 'decision';

/** The fields of a decision's log line, which `report` reads back. It has names, never an object's content. */
export const DECISION = {
  /** The logger adds this. */
  time: 'string',
  uid: 'string',
  operation: 'string',
  resource: 'string',
  kind: 'string',
  namespace: 'string',
  name: 'string',
  user: 'string',
  dryRun: 'boolean',
  route: 'string',
  mode: 'string',
  allowed: 'boolean',
  allowReason: 'string',
  findings: [
    {
      rule: 'string',
      action: 'string',
      enforced: 'string',
      loweredBy: ['string'],
      message: 'string',
      excessiveGrace: 'number',
    },
  ],
} as const;

export type Decision = Infer<typeof DECISION>;

export function decisionOf(request: Request, judgement: Judgement, route: Route = 'validate'): Decision {
  const { uid, operation, resource, kind, namespace, name, user, dryRun } = request;
  const findings = judgement.findings.map((finding) => {
    const { rule, action, enforced, loweredBy, message, excessiveGrace } = finding;
    return { rule, action, enforced, loweredBy, message, excessiveGrace };
  });
  const asked = { uid, operation, resource, kind, namespace, name, user: user.username, dryRun, route };
  const allowReason = judgement.findings.find((finding) => finding.allowReason)?.allowReason;
  return { ...asked, mode: judgement.settings.mode, allowed: !isDenied(judgement), allowReason, findings };
}

/**
 * The rules that this request got past by break glass. A dry run, or a request that another rule denies, is no use of
 * it. Nor is a pod that was not clamped: validation sees the same annotation.
 */
export function rulesBypassedIn({ findings = [], dryRun, route }: Decision): string[] {
  if (dryRun || route === 'mutate' || findings.some(({ action }) => action === 'deny')) return [];
  return unique(findings.flatMap(({ rule = '', loweredBy }) => (loweredBy?.includes('break-glass') ? rule : [])));
}
