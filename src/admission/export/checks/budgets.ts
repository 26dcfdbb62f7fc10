import { budgetBlocksDrain, WORDS } from '../../../rules/budget-blocks-drain.ts';
import { all, any, at, sentence } from '../cel.ts';
import { type CelCheck, FULL_NAME } from '../scope.ts';

const same = (key: string): string =>
  `${at('object', `spec.${key}`, 'null')} == ${at('oldObject', `spec.${key}`, 'null')}`;

export const blockingPdb: CelCheck = {
  rule: budgetBlocksDrain,
  leavesOut: "every check that needs a PDB's pods, and so every denial",
  triggers: [{ group: 'policy', resources: ['poddisruptionbudgets'], operations: ['CREATE', 'UPDATE'] }],
  verdict: () => ({
    when: any(
      `string(${at('object', 'spec.maxUnavailable', '""')}) in ["0", "0%"]`,
      `string(${at('object', 'spec.minAvailable', '""')}) == "100%"`,
    ),
    fires: all(
      `${at('object', 'spec.selector', 'null')} != null`,
      '!has(object.metadata.ownerReferences)',
      `(oldObject == null || !${all(...['minAvailable', 'maxUnavailable', 'selector'].map(same))})`,
    ),
    mild: 'true',
    message: sentence(`${WORDS.message(WORDS.never(FULL_NAME))} ${WORDS.fix}`),
  }),
};
