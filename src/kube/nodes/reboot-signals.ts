import { conditionOf, isTerminating, type Node } from '../kinds.ts';
import { ANNOTATIONS } from '../names.ts';
import { taintOf } from './node.ts';

type Strength = 'now' | 'pending';

/** A mark that a reboot or upgrade tool leaves on a Node. Exactly one of the first four fields names it. */
export interface Signal {
  readonly annotation?: string;
  readonly label?: string;
  readonly taint?: string;
  readonly condition?: string;
  /** The value, or a condition's status, that counts. Without it, any value but "false" does. */
  readonly value?: string;
  readonly strength?: Strength;
}

/** A further test of the mark's value and its node: in code, and in CEL over `value` and `object`. */
interface SignalTest {
  readonly holds: (value: string, node: Node) => boolean;
  readonly cel: string;
}

export interface KnownSignal extends Signal {
  readonly onlyIf?: SignalTest;
}

export const TERMINATION_FINALIZER = 'karpenter.sh/termination';

const FLATCAR = 'flatcar-linux-update.v1.flatcar-linux.net';
const OPENSHIFT = 'machineconfiguration.openshift.io';
const AWS = 'aws-node-termination-handler';

function valueMatches(pattern: string): SignalTest {
  return { holds: (value) => new RegExp(pattern).test(value), cel: `value.matches(${JSON.stringify(pattern)})` };
}

function messageOf(type: string, test: 'matches' | 'lacks', pattern: string): SignalTest {
  const regex = JSON.stringify(`(?i)${pattern}`);
  const cel = `object.status.conditions.exists(c, c.type == '${type}' && c.?message.orValue('').matches(${regex}))`;
  return {
    holds: (_, node) => new RegExp(pattern, 'i').test(conditionOf(node, type)?.message ?? '') === (test === 'matches'),
    cel: test === 'matches' ? cel : `!${cel}`,
  };
}

const CORDONED: SignalTest = {
  holds: (_, node) => node.spec?.unschedulable === true,
  cel: 'has(object.spec.unschedulable)',
};
const NOT_YET_CURRENT: SignalTest = {
  holds: (value, node) => value !== (node.metadata.annotations?.[`${OPENSHIFT}/currentConfig`] ?? value),
  cel: `value != object.metadata.annotations[?'${OPENSHIFT}/currentConfig'].orValue(value)`,
};

export const KNOWN_SIGNALS: readonly KnownSignal[] = [
  { annotation: ANNOTATIONS.rebootPlanned },
  // kured writes this on every node that waits for its lock, and cordons only the one whose turn it is.
  { annotation: 'weave.works/kured-reboot-in-progress', onlyIf: CORDONED },
  { annotation: `${FLATCAR}/reboot-in-progress`, value: 'true' },
  { annotation: `${FLATCAR}/reboot-ok`, value: 'true' },
  { annotation: `${OPENSHIFT}/post-config-action`, value: 'Rebooting' },
  { annotation: `${OPENSHIFT}/desiredDrain`, onlyIf: valueMatches('^drain') },
  { annotation: 'talos.dev/cordoned', value: 'true' },
  { label: `${AWS}/action`, value: 'UncordonAfterReboot' },
  {
    label: 'node.kubernetes.io/exclude-from-external-load-balancers',
    onlyIf: valueMatches(`^(${AWS}|karpenter)$`),
  },
  { label: 'cloud.google.com/active-node-maintenance', value: 'ONGOING' },
  ...[
    `${AWS}/spot-itn`,
    `${AWS}/asg-lifecycle-termination`,
    `${AWS}/scheduled-maintenance`,
    'cloud.google.com/impending-node-termination',
    'cloud.google.com/maintenance-window-started',
    'baremetal.cluster.gke.io/maintenance',
    'remediator.kubernetes.azure.com/unschedulable',
    'karpenter.sh/disrupted',
    'karpenter.sh/disruption',
    'ToBeDeletedByClusterAutoscaler',
    'ignore-taint.cluster-autoscaler.kubernetes.io/oke-impending-node-termination',
    'medik8s.io/drain',
    'remediation.medik8s.io/self-node-remediation',
    'remediation.medik8s.io/fence-agents-remediation',
  ].map((taint) => ({ taint })),
  // An Azure Freeze pauses the machine for seconds and restarts nothing.
  { condition: 'VMEventScheduled', onlyIf: messageOf('VMEventScheduled', 'lacks', '^\\W*Freeze') },
  { condition: 'Ready', value: 'False', onlyIf: messageOf('Ready', 'matches', 'node is shutting down') },
  ...[
    { annotation: 'weave.works/kured-reboot-in-progress' },
    { annotation: `${FLATCAR}/reboot-needed`, value: 'true' },
    { label: `${FLATCAR}/reboot-needed`, value: 'true' },
    { label: `${FLATCAR}/before-reboot`, value: 'true' },
    { annotation: `${OPENSHIFT}/state`, value: 'Working' },
    { annotation: `${OPENSHIFT}/desiredConfig`, onlyIf: NOT_YET_CURRENT },
    { label: 'cloud.google.com/scheduled-maintenance-time' },
    { taint: 'weave.works/kured-node-reboot' },
    { taint: 'UpdateInProgress' },
    { taint: `${AWS}/rebalance-recommendation` },
    { taint: 'DeletionCandidateOfClusterAutoscaler' },
    { taint: 'node.cluster.x-k8s.io/outdated-revision' },
  ].map((signal) => ({ ...signal, strength: 'pending' as const })),
];

/** The annotations that a dump must keep for the built-in signals to work. */
export const SIGNAL_ANNOTATIONS: readonly string[] = [
  ...KNOWN_SIGNALS.flatMap(({ annotation }) => annotation ?? []),
  `${OPENSHIFT}/currentConfig`,
];

function read({ annotation, label, taint, condition }: Signal, node: Node): [string, string | undefined] {
  if (annotation) return [`annotation ${annotation}`, node.metadata.annotations?.[annotation]];
  if (label) return [`label ${label}`, node.metadata.labels?.[label]];
  if (condition) return [`condition ${condition}`, conditionOf(node, condition)?.status];
  const present = taintOf(node, taint ?? '');
  return [`taint ${taint}`, present && (present.value ?? '')];
}

export interface RebootMark {
  readonly strength: Strength;
  /** Such as `annotation talos.dev/cordoned`. */
  readonly source: string;
  readonly isLabel?: boolean;
}

/** The strongest sign that the node is about to reboot or be removed. */
export function rebootMarkOf(node: Node, extra: readonly Signal[] = []): RebootMark | undefined {
  const marks = [...extra, ...KNOWN_SIGNALS].flatMap((signal: KnownSignal): RebootMark[] => {
    const [source, value] = read(signal, node);
    if (typeof value !== 'string') return [];
    const counts = signal.value === undefined ? !/^(false|unknown)$/i.test(value) : value === signal.value;
    return counts && (signal.onlyIf?.holds(value, node) ?? true)
      ? [{ source, isLabel: Boolean(signal.label), strength: signal.strength ?? 'now' }]
      : [];
  });
  if (isTerminating(node) && node.metadata.finalizers?.includes(TERMINATION_FINALIZER)) {
    return { strength: 'now', source: 'finalizer karpenter.sh/termination' };
  }
  return marks.find(({ strength }) => strength === 'now') ?? marks[0];
}
