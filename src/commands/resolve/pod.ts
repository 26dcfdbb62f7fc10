import type { Api } from '../../cluster/client/api.ts';
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { withPodDiskWarnings } from '../../diagnosis/disk-warnings.ts';
import type { Refusal } from '../../gate/decide.ts';
import { type Cleared, type GateTarget, PersonsGate, type Refused, type Removed } from '../../gate/gate.ts';
import { countNodes, type NodeCountLookup } from '../../gate/outage.ts';
import type { Consent } from '../../gate/pod-impact.ts';
import type { Impact } from '../../impact/types.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import { omitted } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Logger } from '../../util/logger.ts';
import { refusalOfChanges } from '../operation/plan-changes.ts';

export interface ResolveOptions {
  readonly api: Api;
  readonly policy: Policy;
  readonly log: Logger;
  readonly dryRun: boolean | undefined;
  /** What `--destroy` named. */
  readonly destroy: readonly KubeObject[];
  readonly onWait: (reason: Refusal) => void;
  readonly onInspected: (inspected: Refused | Cleared) => void;
  /** Asked once the gate would allow a real removal. */
  readonly confirm: () => Promise<boolean>;
}

export interface PodResolution {
  /** What the person was shown. */
  readonly inspected: Refused | Cleared;
  /** Undefined if the person said no. */
  readonly outcome: Refused | Removed | undefined;
}

/** The diagnosis prints a force delete, so it needs the same warnings as in `why`. */
async function withWarnings<T extends Refused | Cleared>(inspected: T, api: Api): Promise<T> {
  const { facts } = inspected;
  if (!facts) return inspected;
  const diagnosis = await withPodDiskWarnings(facts.diagnosis, facts.pod, batched(liveView(api)));
  return { ...inspected, facts: { ...facts, diagnosis } };
}

/** Takes one pod through the gate. */
export async function resolvePod(target: GateTarget, options: ResolveOptions): Promise<PodResolution> {
  const { api, policy, log, dryRun, destroy } = options;
  let shown: Impact | undefined;
  const consent: Consent = {
    named: destroy,
    reach: 'everything',
    changes: (impact) => shown && refusalOfChanges(shown, impact),
  };
  const gate = new PersonsGate({ api, policy: () => policy, log, consent });
  // Only a removal without proof depends on the other nodes, and listing them takes time and RBAC.
  const mayLackProof = [policy.file, ...(policy.file.overrides ?? [])].some(
    ({ watchdog }) => watchdog?.resolve?.replaceablePods,
  );
  const nodeCount = async (): Promise<NodeCountLookup> => (mayLackProof ? countNodes(api) : omitted('not needed'));

  let inspected = await gate.inspect(target, await nodeCount());
  while (inspected.refusal?.retryIn) {
    options.onWait(inspected.refusal);
    await api.clock.sleep(inspected.refusal.retryIn);
    inspected = await gate.inspect(target, await nodeCount());
  }
  inspected = await withWarnings(inspected, api);
  options.onInspected(inspected);
  if (inspected.refusal) return { inspected, outcome: inspected };
  shown = inspected.impact;
  const isReal = !dryRun && !inspected.facts.policy.settings.watchdog.dryRun;
  if (isReal && !(await options.confirm())) return { inspected, outcome: undefined };
  // The person may have taken an hour, so the gate starts again from nothing.
  return { inspected, outcome: await gate.remove(target, await nodeCount(), dryRun) };
}
