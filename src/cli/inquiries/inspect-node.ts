import { type Command, Option } from 'commander';
import type { Api } from '../../cluster/client/api.ts';
import type { Cause } from '../../diagnosis/types.ts';
import type { Diagnosis } from '../../explain/explanation.ts';
import type { ClusterView } from '../../kube/view.ts';
import { UserError } from '../../util/errors.ts';

import { durationOption, NODE_DURATIONS } from '../flags.ts';
import { warn } from '../stderr.ts';

/** No pod could start on such a node. */
const NODE_IS_DOWN: readonly Cause[] = ['node-gone', 'node-fenced', 'node-unreachable'];

export interface InspectNodeFlags {
  readonly inspectNode?: boolean;
  readonly inspectImage?: string;
  readonly inspectNamespace: string;
  readonly inspectTimeout: number;
}

export function withInspectNodeFlags(command: Command): Command {
  const inspect = new Option('--inspect-node', "inspect each pod's node with a temporary pod that runs as root");
  return command
    .addOption(inspect.conflicts(['filename', 'wait']))
    .option('--inspect-image <image>', "the temporary pod's image (default: the installed graceguard's)")
    .option('--inspect-namespace <name>', 'its namespace, which must allow privileged pods', 'kube-system')
    .addOption(
      durationOption('--inspect-timeout <duration>', 'how long to wait for the temporary pod', '3m', NODE_DURATIONS),
    );
}

/** Inspects the nodes of the Terminating pods. Returns a function that adds the reports to a view. */
export async function inspectNodesOf(
  diagnoses: readonly Diagnosis[],
  api: Api,
  flags: InspectNodeFlags,
): Promise<(view: ClusterView) => ClusterView> {
  const { inspectNodes, withReports } = await import('../../commands/why/inspect-node.ts');
  const pods = diagnoses.flatMap(({ kind, node, uid, cause, stuckAt }) =>
    kind === 'Pod' && node && uid && stuckAt !== undefined && !NODE_IS_DOWN.includes(cause) ? [{ node, uid }] : [],
  );
  if (pods.length === 0) warn('nothing to inspect: none of these pods is Terminating on a node that is up.');
  const interrupted = new AbortController();
  const stop = (): void => interrupted.abort();
  const signals = ['SIGINT', 'SIGTERM'];
  for (const signal of signals) process.once(signal, stop);
  try {
    const { inspectImage: image, inspectNamespace: namespace, inspectTimeout: timeout } = flags;
    const reports = await inspectNodes(pods, { api, image, namespace, timeout, signal: interrupted.signal, say: warn });
    if (interrupted.signal.aborted) throw new UserError('interrupted.');
    return (view) => withReports(view, reports);
  } finally {
    for (const signal of signals) process.off(signal, stop);
  }
}
