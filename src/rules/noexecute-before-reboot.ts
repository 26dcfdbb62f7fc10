import { podsOnNode } from '../evidence/pods/pods-of.ts';
import { fullName, isTerminating, type Node, nameOf } from '../kube/kinds.ts';
import { whyCommand } from '../kube/kubectl.ts';
import { drainCommand } from '../kube/nodes/node.ts';
import { type RebootMark, rebootMarkOf, type Signal } from '../kube/nodes/reboot-signals.ts';
import { disruptionReason } from '../kube/pods/pod.ts';
import { itemsIn } from '../kube/view.ts';
import { plural } from '../util/text.ts';
import type { Problems, Rule, RuleContext } from './rule.ts';
import { NAME } from './shared/options.ts';
import {
  addedTaints,
  evictingTaints,
  evictionsBy,
  HAS_NOEXECUTE,
  IGNORE_TAINTS,
  NO_SCHEDULE_INSTEAD,
  nameTaints,
  secondsUntilEvicted,
} from './shared/taint-evictions.ts';

interface RebootOptions {
  readonly signals: readonly Signal[];
  readonly ignoreTaints: readonly string[];
}

export const WORDS = {
  now: (node: string) => `Node ${node} is about to reboot`,
  pending: (node: string) => `Node ${node} has a reboot pending`,
  evicts: (taints: string, pods: string) => `. Taint ${taints} evicts ${pods}.`,
  effect: ' Pods still stopping at reboot stay Terminating.',
  fix: (node: string) => `Drain instead: ${drainCommand(node)}`,
};

const PLACES = ['annotation', 'label', 'taint', 'condition'];

function changed(field: string): string {
  return `has(object.${field}) && (!has(oldObject.${field}) || object.${field} != oldObject.${field})`;
}

/** The policy's own signals can be any annotation, label or taint. For kured, the cordon is what completes the mark. */
const MAY_MARK_REBOOT = [
  ...['metadata.annotations', 'spec.taints'].map(changed),
  `${changed('metadata.labels')} && ${HAS_NOEXECUTE}`,
  `${changed('spec.unschedulable')} && has(object.metadata.annotations) && ` +
    "'weave.works/kured-reboot-in-progress' in object.metadata.annotations",
];

async function markedTooSoon(
  node: Node,
  mark: RebootMark,
  { options, view }: RuleContext<RebootOptions>,
): Promise<Problems> {
  const name = nameOf(node);
  const taints = evictingTaints(node, options.ignoreTaints);
  // Labelling is routine, so it reaches the webhook only while a taint is on. `check` must find the same.
  if (taints.length === 0 && mark.isLabel) return [];
  const all = await podsOnNode(name, view);
  const left = itemsIn(all).filter(
    (pod) =>
      isTerminating(pod) &&
      (disruptionReason(pod) === 'DeletionByTaintManager' || Number.isFinite(secondsUntilEvicted(pod, taints))),
  );
  if (left.length === 0 && (all.state === 'found' || taints.length === 0)) return [];
  const pods = left.length > 0 ? plural(left.length, 'pod') : `Any pod evicted by ${nameTaints(taints)}`;
  return {
    message: (aside) =>
      `Node ${name} is marked for reboot${aside([mark.source])} during a taint eviction. ` +
      `${pods}${aside(left.map(fullName))} would stay Terminating.`,
    fix: `Delay the reboot, and check: ${whyCommand(undefined, `node/${name}`)}`,
    onlyWarn: 'rule',
  };
}

export const noexecuteBeforeReboot: Rule<RebootOptions> = {
  id: 'noexecute-before-reboot',
  summary: 'Pods evicted by a taint just before a reboot cannot finish, and stay Terminating while the node is down.',
  action: 'deny',
  triggers: [
    {
      group: '',
      resources: ['nodes'],
      operations: ['UPDATE'],
      when: MAY_MARK_REBOOT.map((each) => `(${each})`).join(' || '),
    },
  ],
  options: {
    signals: {
      description: 'The annotations, labels, taints or conditions that your tools put on a node before a reboot.',
      type: 'array',
      default: [],
      items: {
        type: 'object',
        additionalProperties: false,
        properties: {
          ...Object.fromEntries(PLACES.map((place) => [place, NAME])),
          value: { type: 'string' },
          strength: { enum: ['now', 'pending'] },
        },
      },
    },
    ignoreTaints: IGNORE_TAINTS,
  },

  conflictIn({ signals }) {
    const unclear = signals.some((signal) => PLACES.filter((place) => place in signal).length !== 1);
    return unclear ? `each signal needs exactly one of: ${PLACES.join(', ')}` : undefined;
  },

  async check({ name, object, oldObject }, context) {
    const [node, old] = [object as Node | undefined, oldObject as Node | undefined];
    const mark = node && rebootMarkOf(node, context.options.signals);
    if (!mark) return [];
    const taints = addedTaints(node, old, context.options.ignoreTaints);
    if (taints.length === 0) {
      const before = old && rebootMarkOf(old, context.options.signals);
      return before?.strength === 'now' || before?.strength === mark.strength ? [] : markedTooSoon(node, mark, context);
    }
    const { what, none } = await evictionsBy(taints, name, context.view);
    return {
      message: (aside) =>
        WORDS[mark.strength](name) +
        aside([mark.source]) +
        WORDS.evicts(nameTaints(taints), what(aside)) +
        (none ? '' : WORDS.effect),
      fix: none ? NO_SCHEDULE_INSTEAD : WORDS.fix(name),
      path: 'spec.taints',
      onlyWarn: mark.strength === 'pending' ? 'rule' : undefined,
    };
  },
};
