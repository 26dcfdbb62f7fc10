/** A lookup or a dry run that got no answer. */
export interface FailedRead {
  readonly verb: 'get' | 'list' | 'discover' | 'dry-run' | 'dry-run-eviction';
  /** As RBAC names it, such as `nodes` or `widgets.example.com`. Undefined for discovery. */
  readonly resource: string | undefined;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly reason: string;
  /** RBAC refused it, so asking again will not help. */
  readonly forbidden: boolean;
}
