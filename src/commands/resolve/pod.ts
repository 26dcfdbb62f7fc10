import type { Api } from '../../cluster/client/api.ts';
import type { Consent } from '../../gate/decisions/impact.ts';
import type { NodeCountLookup } from '../../gate/decisions/outage.ts';
import { justification, type PodRefusal } from '../../gate/decisions/pod.ts';
import { type Cleared, type GateTarget, ManualGate, type Refused, type Removed } from '../../gate/gate.ts';
import { countNodes } from '../../gate/node-count.ts';
import type { Impact } from '../../impact/types.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { omitted } from '../../kube/view.ts';
import type { Outcome } from '../../output/operation.ts';
import { operationJson } from '../../output/operation-json.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Logger } from '../../util/logger.ts';
import { withPodDiskWarnings } from '../../walker/disk-warnings.ts';
import { freshView } from '../operation/current.ts';

interface ResolveOptions {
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
  /** What the user was shown. */
  readonly inspected: Refused | Cleared;
  /** Undefined if the user said no. */
  readonly outcome: Refused | Removed | undefined;
}

/** The diagnosis prints a force delete, so it needs the same warnings as in `why`. */
async function withWarnings<T extends Refused | Cleared>(inspected: T, api: Api): Promise<T> {
  const { facts } = inspected;
  if (!facts) return inspected;
  const diagnosis = await withPodDiskWarnings(facts.diagnosis, facts.pod, freshView(api));
  return { ...inspected, facts: { ...facts, diagnosis } };
}

/** Takes one pod through the gate. */
export async function resolvePod(target: GateTarget, options: ResolveOptions): Promise<PodResolution> {
  const { api, policy, log, dryRun, destroy } = options;
  let shown: Impact | undefined;
  const consent: Consent = { named: destroy, reach: 'everything', shown: () => shown };
  const gate = new ManualGate({ api, policy: () => policy, log, consent });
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
  // The user may have taken an hour, so the gate reads everything again.
  return { inspected, outcome: await gate.remove(target, await nodeCount(), dryRun) };
}

/** The command could not do its job, as opposed to deciding against it. */
const FAILURES: readonly PodRefusal['code'][] = ['unreadable', 'forbidden', 'delete-failed'];

export function resultOf({ outcome }: PodResolution): Outcome['result'] {
  if (!outcome) return 'declined';
  if (outcome.refusal) return FAILURES.includes(outcome.refusal.code) ? 'failed' : 'refused';
  return outcome.dryRun ? 'dry-run' : 'done';
}

/** The same document as for an operation with one step. */
export function podJson(target: GateTarget, resolution: PodResolution, user: string | undefined): string {
  const { inspected, outcome } = resolution;
  const { refusal, facts } = outcome ?? {};
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: target };
  const result = resultOf(resolution);
  const isDone = result === 'done';
  const plan = {
    operation: 'resolve',
    title: `Remove pod ${target.namespace}/${target.name}`,
    notes: facts && !refusal ? [justification(facts)] : [],
    refusals: [],
    steps: [{ code: 'remove-pod', description: 'Remove the pod', objects: [pod] }],
    closing: '',
    impact: outcome?.impact ?? inspected.impact,
  };
  return operationJson(
    plan,
    {
      result,
      reasons: refusal ? [refusal] : [],
      steps: [{ state: isDone ? 'done' : 'not-started', written: isDone ? [pod] : [], leftAlone: [] }],
      remaining: [],
      user,
      warnings: [],
    },
    inspected.facts ? [{ diagnosis: inspected.facts.diagnosis, heldBy: [] }] : [],
  );
}
