import type { KubeObject } from '../kube/kinds.ts';
import type { LogSearch } from '../kube/logs.ts';
import type { WorkloadTable } from '../kube/pods/workload-table.ts';
import type { ClusterView, Probe } from '../kube/view.ts';

export interface DiagnosisSettings {
  /** Milliseconds. */
  readonly stuckAfter: number;
  readonly trustCloudShutdown: boolean;
  readonly workloads: WorkloadTable;
}

/** What a `gather` function reads with. */
export interface Reader {
  /** It must be memoized, because many objects need the same reads. */
  readonly view: ClusterView;
  /** The same cluster, for reads whose failure leaves an answer complete. Use it through `forHints`. */
  readonly hints?: ClusterView | undefined;
  readonly probe?: Probe | undefined;
  /** Undefined with `--no-logs`, and in the daemons. */
  readonly logs?: LogSearch;
  /** The policy can differ from one object to the next. */
  readonly settingsFor: (object: KubeObject) => DiagnosisSettings | Promise<DiagnosisSettings>;
  /** Treats a node as about to be drained. */
  readonly drain?: boolean | undefined;
}

/** For what only adds to an answer, as a log does. A read that fails here never changes the exit code. */
export function forHints(reader: Reader): Reader {
  return { ...reader, view: reader.hints ?? reader.view, probe: undefined };
}
