import type { Api } from '../cluster/client/api.ts';
import { batched } from '../cluster/views/batched.ts';
import { liveView } from '../cluster/views/live.ts';
import { probeAdmission } from '../cluster/views/probe.ts';
import type { ClusterView, Probe } from '../kube/view.ts';
import { connect, type KubectlFlags, namespaceFrom } from './flags.ts';
import { showProgress } from './stderr.ts';

/** One page holds every object of most kinds, so that the number of calls does not follow the size of the cluster. */
const LARGE_PAGE = { size: 20_000 };

export interface Scope {
  /** Undefined for files. */
  readonly api?: Api;
  /** Each call gives a view that remembers nothing yet. */
  readonly freshView: () => ClusterView;
  readonly probe?: Probe;
  /** Undefined for all of them. */
  readonly namespace?: string;
}

export interface ScopeFlags extends KubectlFlags {
  readonly probe: boolean;
  readonly output: string;
}

export async function liveScope(flags: ScopeFlags, connected?: Api): Promise<Scope> {
  const api = connected ?? (await connect(flags));
  const live = liveView(api, {
    paging: (kind, { ownedBy, terminating }) => ((kind === 'Pod' && !ownedBy) || terminating ? {} : LARGE_PAGE),
    onProgress: (resource, read) => showProgress(`Read ${read} ${resource}...`),
  });
  return {
    api,
    freshView: () => batched(live),
    probe: flags.probe ? (object, step) => probeAdmission(api, object, step) : undefined,
    namespace: namespaceFrom(flags, api),
  };
}
