// The columns of the table of known finalizers.
import type { Sign } from '../../kube/errors/signs.ts';
import type { ResourceType } from '../../kube/kinds.ts';

export interface FinalizerRow {
  /** Who removes it. */
  readonly owner: string;
  /** Part of the name of the workload that runs it. `control-plane` and `cloud` are not seen as workloads. */
  readonly runsAs: string;
  /** Completes "Removing it ...". */
  readonly cost: string;
  /** A documented way to finish the deletion. */
  readonly wayOut?: string;
  /** One more way, which only the project's cluster-scoped kinds have. */
  readonly clusterScopedWayOut?: string;
  /** A documented way to get the object back, if it was deleted by mistake. */
  readonly undo?: string;
  /** Why its controller may keep it without a word, and what ends that. */
  readonly byDesign?: string;
  /** The part after the slash is a name that its controller logs in place of the object's. */
  readonly loggedAsSuffix?: boolean;
  /** What else helps with an error that has this sign. */
  readonly hints?: Partial<Record<Sign, string>>;
  /** A deployed object that has `mark` in an annotation is deleted only once this one has `annotation`, with a time. */
  readonly approval?: { readonly mark: string; readonly annotation: string };
  /** It stays, and must stay, while an object of this kind exists in the same namespace. */
  readonly whileExists?: ResourceType;
  /** On an object with this label, a cloud provider runs the controller outside the cluster. */
  readonly hosted?: { readonly label: string; readonly value: string; readonly service: string };
  /** Removing it by hand can destroy data, or start a second copy. */
  readonly never?: boolean;
  /** A separate controller removes it, so a healthy main operator proves nothing. */
  readonly apart?: boolean;
}

export interface Row extends FinalizerRow {
  readonly name: RegExp;
}
