import type { PodDecision, RemovalDoubt } from '../../diagnosis/pods/diagnose.ts';
import { isAboutNode, type Proof, type Veto } from '../../diagnosis/pods/proof.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import type { ReportDoubt } from '../../diagnosis/report/proof.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { liveProcesses } from '../../kube/nodes/node-report.ts';
import { listNames } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { type Step, step } from '../explanation.ts';
import { fenceStep } from '../phrases.ts';
import { processName } from '../report/scene.ts';

function describeVeto({ code, container, late = 0 }: Veto, { pod: { spec }, nodeName, podReport }: Situation): string {
  const { exitCode, reason = 'no reason' } = container?.state?.terminated ?? {};
  const sandbox = spec?.shareProcessNamespace
    ? 'shares one PID namespace'
    : `uses RuntimeClass ${spec?.runtimeClassName}`;
  const [process = 'a process'] = liveProcesses(podReport?.pod ?? {}).map((each) => `process ${processName(each)}`);
  return {
    'made-up-exit':
      `container ${container?.name} shows exit code ${exitCode} (${reason}), ` +
      'but runtimes also report that when they lose track of a container',
    'host-pid': 'the pod has hostPID, so child processes can keep running after a container exits',
    'sandbox-not-gone': `the pod ${sandbox}, so processes can keep running in its sandbox, which may still be up`,
    'alive-after-fence': `node ${nodeName} sent a heartbeat ${formatDuration(late)} after it was marked as powered off`,
    'undated-fence':
      `the out-of-service taint on node ${nodeName} has no date and does not evict this pod, ` +
      'so it may be left from an earlier outage',
    'lease-outlives-node': `Node ${nodeName} has been deleted, but its kubelet still renews its Lease`,
    'live-process': `the NodeReport of ${nodeName} shows that ${process} of the pod is alive`,
  }[code];
}

/** The proof that the containers have stopped, or why there is none, as a clause. */
export function describeProof(proof: Proof, situation: Situation): string {
  if (proof.veto) return describeVeto(proof.veto, situation);
  const node = `node ${situation.nodeName}`;
  const container = `container ${proof.container?.name}`;
  const reason = proof.container?.state?.terminated?.reason ?? 'no reason';
  const report = `the NodeReport of ${situation.nodeName} shows no process in the pod's containers`;
  if (proof.reportDoubt) return `${report}, but ${describeReportDoubt(proof.reportDoubt)}`;
  const text = {
    'never-scheduled': 'the pod was never scheduled to a node',
    'node-deleted': `${node} has been deleted from the cluster`,
    'node-fenced': `${node} is unreachable, and is marked as powered off`,
    reboot: `${node} has rebooted since the delete, and reports no container running`,
    exits: 'the kubelet saw every container exit, and will not restart any',
    'node-report': `${report}, and the kubelet will not restart any`,
    'pod-malformed': "the pod's containers cannot be read",
    running: `${container} was last seen running`,
    'exit-unobserved': `${container} is shown as terminated (${reason}), but the kubelet did not see it exit`,
    waiting: `${container} is shown as waiting, but may be running`,
    'no-status': `${container} has no status`,
    'no-node': 'the pod has no nodeName',
    'node-unread': `${node} could not be read`,
    'node-not-in-file': `${node} is not in the file, but may still exist`,
    'lease-unread': `the Lease of ${node} could not be read, so the node may be alive`,
    'no-heartbeat': `${node} sends no heartbeats, so the pod's status may be out of date`,
    'heartbeat-unread': `the heartbeat of ${node} could not be read`,
    'heartbeat-stale': `the heartbeat of ${node} is stale, or its clock is wrong`,
    'events-unread': "the pod's Events could not be read",
    'kill-unconfirmed': 'the container runtime could not confirm that the containers stopped',
    'deletion-unseen':
      "the pod's status does not show that the kubelet has seen the deletion, so containers may restart",
    'may-restart': "the kubelet may restart the pod's containers",
  }[proof.kind ?? proof.gap ?? 'may-restart'];
  return proof.despiteReport ? `${report}, but ${text}` : text;
}

export function describeDoubt(doubt: RemovalDoubt, { nodeName }: Situation): string {
  return {
    'report-unread': `the NodeReport of ${nodeName} could not be read, and may show a live process`,
    'lease-unread': `the Lease of node ${nodeName} could not be read`,
    'ready-not-unknown': `the node controller has not yet marked node ${nodeName} as unreachable`,
    'lease-not-current': `node ${nodeName} has no current Lease`,
    'sandbox-up': "the containers have exited, but the pod's sandbox is still reported as running",
    'event-only':
      'two copies of the pod must not run, and the proof rests on an Event that its status does not confirm',
  }[doubt];
}

export function describeVerdict(decision: PodDecision): string {
  const { situation, proof, uselessBecause, needsDryRun } = decision;
  const { pod, name, exclusivity, claims } = situation;
  const clause = describeProof(proof, situation);
  if (uselessBecause === 'mirror-pod')
    return 'The static pod would keep running, and the kubelet would recreate the mirror pod.';
  if (uselessBecause) {
    const why =
      uselessBecause === 'finalizer'
        ? `A force delete does not remove finalizers: ${listNames(pod.metadata.finalizers ?? [])}.`
        : 'Admission would deny a force delete too.';
    return proof.kind ? why : `${why} The pod may also still be running: ${clause}.`;
  }
  const sentence = `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`;
  if (needsDryRun)
    return (
      `${proof.kind ? sentence : 'The kubelet indicates that the containers have stopped.'} ` +
      'But the dry run of the final delete failed, so admission may deny a force delete. ' +
      'Run why again, or pass --no-probe to skip the dry run.'
    );
  if (proof.kind) return sentence;
  if (decision.pod.forceDelete === 'safe')
    return 'The kubelet indicates that the containers have stopped, and a second copy of this pod does no harm.';
  if (exclusivity.answer === 'no') return `${sentence} The pod could keep running where Kubernetes no longer sees it.`;
  const harm = claims.length > 0 ? 'write to the same volume' : 'run beside this one';
  return `${sentence} A second ${name} could ${harm}.`;
}

/** How to get a proof in spite of the veto. For a live process, the NodeReport's findings give the steps. */
export function vetoSteps(veto: Veto, { nodeName, fence }: Situation): Step[] {
  if (veto.code === 'live-process') return [];
  if (veto.code === 'lease-outlives-node')
    return [
      step('repair', `Power off the machine ${nodeName} now. Kubernetes is about to start a second copy of the pod.`),
    ];
  if (!isAboutNode(veto))
    return [
      step(
        'repair',
        `If the pod is still there, move the other pods off ${nodeName}. ` +
          "Then reboot the node to end the pod's processes.",
      ),
      fenceStep(nodeName),
    ];
  return [
    step(
      'repair',
      'Remove the old taint. It does not prove that the node is off now',
      kubectl(undefined, 'taint', 'node', nodeName, `${fence}-`),
    ),
    fenceStep(nodeName, `Power ${nodeName} off and make sure that it is off. Then add the out-of-service taint again`),
  ];
}

/** Completes "The report shows no process, but ...". */
function describeReportDoubt({ code, name }: ReportDoubt): string {
  return {
    malformed: 'a field of the report has the wrong type',
    'boot-id': "the report's boot ID could not be matched with the Node's",
    ahead: 'the report is dated later than the rest of the evidence',
    behind: "the report is older than the pod's last change",
    'no-cgroup': "no container's cgroup was found",
    'nfs-writes': 'the node may still have unsent writes for an NFS server that is not answering',
    'mounts-unread': "the node's mounts could not all be read, so it may still have unsent writes for an NFS server",
    'no-security-context': 'the file does not say whether the pod is privileged',
    'runtime-class': `RuntimeClass ${name} may run its processes elsewhere`,
    privileged: `container ${name} is privileged enough to leave its cgroup`,
    'host-path': `the pod could use hostPath ${name} to start a process outside its cgroup`,
    'containers-unread': "the pod's containers cannot be read",
    'may-start': `container ${name} may be about to start`,
  }[code];
}
