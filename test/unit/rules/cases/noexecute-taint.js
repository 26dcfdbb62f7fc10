import { DB_PODS, dbPod, EVICTING, finished, node, object, passes, tainted, updating, warns } from '../world.js';

export const gist = /NoExecute on node \S+ evicts (\d+|no|every) pod/;

const TAINTING = updating(node(), tainted(EVICTING));
const budget = (disruptionsAllowed) =>
  object('PodDisruptionBudget', 'db', {
    spec: { selector: { matchLabels: { app: 'db' } } },
    status: { disruptionsAllowed },
  });
const tolerating = (more) => dbPod(0, { spec: { tolerations: [{ key: 'maintenance', operator: 'Exists', ...more }] } });
const WELL_KNOWN = [
  'node.kubernetes.io/not-ready',
  'node.kubernetes.io/unreachable',
  'node.kubernetes.io/out-of-service',
  'node.cilium.io/agent-not-ready',
  'ebs.csi.aws.com/agent-not-ready',
  'karpenter.sh/unregistered',
  'aws-node-termination-handler/spot-itn',
  'medik8s.io/remediation',
  'medik8s.io/fence-agents-remediation',
  'readiness.k8s.io/network',
];
const marked = updating(
  node({ metadata: { annotations: { 'graceguard.dev/reboot-planned': 'true' } } }),
  tainted(EVICTING),
);

export const cases = [
  warns('a new taint, naming pods, budgets and time', TAINTING, {
    cluster: [...DB_PODS, budget(1)],
    says: ['3 pods (shop/db-0', 'ignoring PDB shop/db', 'power off the node in the next 30s'],
  }),
  warns('a new taint, but not of a budget that allows it', TAINTING, {
    cluster: [dbPod(0), budget(1)],
    never: 'budget',
  }),
  warns('a new taint, adding a toleration to the time', TAINTING, {
    cluster: [tolerating({ tolerationSeconds: 60 })],
    says: 'in the next 1m30s',
  }),
  warns('a new taint, leaving out pods that stay or have finished', TAINTING, {
    cluster: [tolerating(), finished(dbPod(1)), dbPod(2)],
    says: '1 pod (shop/db-2)',
  }),
  warns('a new taint on an empty node, without advising a drain', TAINTING, { cluster: [], never: 'drain' }),
  warns('a new taint with no cluster', TAINTING, { says: 'every pod that does not tolerate it' }),
  warns('a new taint when lookups fail', TAINTING, { failing: true, says: 'every pod' }),
  warns(
    'a change of effect to NoExecute',
    updating(node(tainted({ ...EVICTING, effect: 'NoSchedule' })), tainted(EVICTING)),
  ),
  warns(
    'a change of value, which tolerations may not match',
    updating(node(tainted(EVICTING)), tainted({ ...EVICTING, value: 'b' })),
  ),
  warns('a marked node when the reboot rule is off', marked, {
    policy: { rules: { 'noexecute-before-reboot': { action: 'off' } } },
  }),
  passes('a marked node, which the reboot rule speaks for', marked),
  ...WELL_KNOWN.map((key) => passes(key, updating(node(), tainted({ ...EVICTING, key })))),
  passes('an ignored taint', TAINTING, { options: { ignoreTaints: ['maintenance'] } }),
  passes('a NoSchedule taint', updating(node(), tainted({ ...EVICTING, effect: 'NoSchedule' }))),
  passes('a cordon of a node that has the taint', updating(node(tainted(EVICTING)), { spec: { unschedulable: true } })),
  passes('lifting the taint', updating(node(tainted(EVICTING)), { spec: { taints: undefined } })),
];
