import { podsOnNode } from '../evidence/pods/pods-of.ts';
import { fullName, isTerminating, type Node } from '../kube/kinds.ts';
import { whyCommand } from '../kube/kubectl.ts';
import { drainCommand } from '../kube/nodes/node.ts';
import { type RebootMark, rebootMarkOf, type Signal } from '../kube/nodes/reboot-signals.ts';
import { disruptionReason } from '../kube/pods/pod.ts';
import { itemsIn } from '../kube/view.ts';
import { plural } from '../util/text.ts';
import type { Aside, Problems, Rule, RuleContext } from './rule.ts';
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

export interface RebootOptions {
  readonly signals: readonly Signal[];
  readonly ignoreTaints: readonly string[];
}

const PLACES = ['annotation', 'label', 'taint', 'condition'];

function written(field: string): string {
  return `has(object.${field}) && (!has(oldObject.${field}) || object.${field} != oldObject.${field})`;
}

/** The policy's own signals can be any annotation, label or taint. For kured, the cordon is what completes the mark. */
const MAY_MARK = [
  ...['metadata.annotations', 'spec.taints'].map(written),
  `${written('metadata.labels')} && ${HAS_NOEXECUTE}`,
  `${written('spec.unschedulable')} && has(object.metadata.annotations) && 'weave.works/kured-reboot-in-progress' in object.metadata.annotations`,
];

async function markedTooSoon(
  node: Node,
  mark: RebootMark,
  { options, view }: RuleContext<RebootOptions>,
): Promise<Problems> {
  const name = node.metadata.name ?? '';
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
  const which = (aside: Aside): string =>
    left.length > 0
      ? `${plural(left.length, 'taint-evicted pod')}${aside(left.map(fullName))}`
      : `any pod that ${nameTaints(taints)} is still evicting`;
  const message = (aside: Aside): string =>
    `${name} is marked for a reboot${aside([mark.source])} that would strand ${which(aside)}.`;
  return { message, fix: `Wait until none is left: ${whyCommand(undefined, `node/${name}`)}`, onlyWarn: 'rule' };
}

export const noexecuteBeforeReboot: Rule<RebootOptions> = {
  id: 'noexecute-before-reboot',
  summary: 'Pods evicted by a taint just before a reboot cannot finish, and stay Terminating while the node is down.',
  action: 'deny',
  triggers: [
    { group: '', resources: ['nodes'], operations: ['UPDATE'], when: MAY_MARK.map((each) => `(${each})`).join(' || ') },
  ],
  options: {
    signals: {
      description: 'Marks that your own tools put on a node that is about to reboot.',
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
    const when = mark.strength === 'now' ? 'is about to reboot' : 'has a reboot pending';
    return {
      message: (aside) =>
        `${name} ${when}${aside([mark.source])}, and ${nameTaints(taints)} evicts ${what(aside)}${none ? '' : '; slow ones will stay Terminating'}.`,
      fix: none ? NO_SCHEDULE_INSTEAD : `Run: ${drainCommand(name)}`,
      path: 'spec.taints',
      onlyWarn: mark.strength === 'pending' ? 'rule' : undefined,
    };
  },
};
