import type { Node } from '../kube/kinds.ts';
import { drainCommand } from '../kube/nodes/node.ts';
import type { Rule } from './rule.ts';
import {
  addedTaints,
  evictionsBy,
  HAS_NOEXECUTE,
  IGNORE_TAINTS,
  NO_SCHEDULE_INSTEAD,
  nameTaints,
} from './shared/taint-evictions.ts';

export const WORDS = {
  message: (taints: string, node: string, pods: string) => `Taint ${taints} on node ${node} evicts ${pods}.`,
  fix: (node: string, howLong: string) =>
    `Do not power off the node ${howLong}. Next time, drain it: ${drainCommand(node)}`,
};

export const noexecuteTaint: Rule<{ ignoreTaints: readonly string[] }> = {
  id: 'noexecute-taint',
  summary: 'A NoExecute taint evicts pods at once and ignores their PDBs. They hang if the node stops too soon.',
  action: 'warn',
  yieldsTo: 'noexecute-before-reboot',
  triggers: [{ group: '', resources: ['nodes'], operations: ['UPDATE'], when: HAS_NOEXECUTE }],
  options: { ignoreTaints: IGNORE_TAINTS },

  async check({ name, object, oldObject }, { options, view }) {
    const taints = addedTaints(object as Node, oldObject as Node, options.ignoreTaints);
    if (taints.length === 0) return [];
    const { what, howLong, none } = await evictionsBy(taints, name, view);
    return {
      message: (aside) => WORDS.message(nameTaints(taints), name, what(aside)),
      fix: none ? NO_SCHEDULE_INSTEAD : WORDS.fix(name, howLong),
      path: 'spec.taints',
    };
  },
};
