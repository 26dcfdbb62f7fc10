// Known finalizers. Each name was read in its project's source. The diagnosis also works without a row.
import type { KubeObject } from '../kube/kinds.ts';
import { ROWS } from './finalizers/index.ts';
import type { FinalizerRow } from './finalizers/row.ts';

export type { FinalizerRow };

/** A cluster has few names, but some hold a UID, and the daemons run for months. */
const MAX_REMEMBERED = 1000;
const remembered = new Map<string, FinalizerRow | undefined>();

export function finalizerRowOf(finalizer: string): FinalizerRow | undefined {
  if (!remembered.has(finalizer)) {
    if (remembered.size >= MAX_REMEMBERED) remembered.clear();
    remembered.set(
      finalizer,
      ROWS.find(({ name }) => name.test(finalizer)),
    );
  }
  return remembered.get(finalizer);
}

export function runsInControllerManager(finalizer: string): boolean {
  return finalizerRowOf(finalizer)?.runsAs === 'control-plane' && !finalizer.startsWith('customresourcecleanup.');
}

/** Who is meant to remove a finalizer. */
export function ownerOfFinalizer(finalizer: string): string {
  return (
    finalizerRowOf(finalizer)?.owner ??
    (/\..*\//.test(finalizer) ? `the controller of ${finalizer.split('/')[0]}` : 'the controller that added it')
  );
}

/** Completes "Removing it ...". */
export function costOfRemoving(finalizer: string): string {
  return finalizerRowOf(finalizer)?.cost ?? 'skips the cleanup, so resources outside the cluster may be left behind';
}

/** The finalizers that Kubernetes and the cloud provider do not remove. */
export function foreignFinalizersOf({ metadata: { finalizers = [] } }: KubeObject): string[] {
  return finalizers.filter((name) => !['control-plane', 'cloud'].includes(finalizerRowOf(name)?.runsAs ?? ''));
}
