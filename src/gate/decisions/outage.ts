import type { Found, Unknown } from '../../kube/view.ts';

const MASS_SHARE = 0.2;

export interface NodeCount {
  readonly total: number;
  readonly notReady: number;
}

export type NodeCountLookup = Found<NodeCount> | Unknown;

/** When this many nodes look dead, the fault is more likely in the network or the control plane than in the nodes. */
export function isMassOutage({ total, notReady }: NodeCount): boolean {
  return notReady > 1 && notReady > total * MASS_SHARE;
}

export function describeOutage({ total, notReady }: NodeCount): string {
  return `${notReady} of ${total} nodes are not Ready. graceguard removes no pod during a mass outage.`;
}
