import type { KubeObject, Metadata } from '../kinds.ts';

export type Operation = 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';

export interface DeleteOptions {
  readonly gracePeriodSeconds?: number;
  readonly propagationPolicy?: string;
  readonly orphanDependents?: boolean;
  readonly dryRun?: readonly string[];
  readonly preconditions?: { readonly uid?: string };
}

export interface User {
  readonly username: string;
  readonly groups: readonly string[];
}

/** A write to be judged, whether it came as an AdmissionReview or was made from a manifest. */
export interface Request {
  readonly uid: string;
  readonly operation: Operation;
  readonly group: string;
  /** The API version that the caller used. */
  readonly version: string;
  /** Such as `pods` or `pods/eviction`. */
  readonly resource: string;
  /** The kind of the object that is acted on: the parent's, for a Scale or an Eviction. */
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly user: User;
  readonly dryRun: boolean;
  /** As received, not pruned: a rule may read any field. */
  readonly object: KubeObject | undefined;
  readonly oldObject: KubeObject | undefined;
  readonly deleteOptions: DeleteOptions;
  /** One item of a collection delete, whose options the API server has not filled in. */
  readonly collection: boolean;
  /** The review's own `request`, for custom rules. */
  readonly sent?: object;
  /** The object is a patch to another, as in kustomize, so a field that it leaves out may still be set. */
  readonly patch?: boolean;
}

/** Whether the request carries something else, such as a Scale or an Eviction, in place of the object that it acts on. */
export function actsOnParent({ resource, operation }: Request): boolean {
  return resource.endsWith('/scale') || (resource.includes('/') && operation !== 'UPDATE');
}

export function metadataOf(request: Request): Metadata {
  return (request.object ?? request.oldObject)?.metadata ?? {};
}

/** `shop/db`, or `worker-3`. */
export function targetOf({ namespace, name }: Pick<Request, 'namespace' | 'name'>): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function orphansDependents({ deleteOptions }: Request): boolean {
  return deleteOptions.propagationPolicy === 'Orphan' || deleteOptions.orphanDependents === true;
}
