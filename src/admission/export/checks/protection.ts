import type { Match, ProtectEntry } from '../../../policy/format.ts';
import { CHANGE_POLICY, deletionProtection } from '../../../rules/deletion-protection.ts';
import { describeSource, PROTECT_LABEL } from '../../../rules/shared/protection.ts';
import { all, any, at, isAmong, text } from '../cel.ts';
import { type CelCheck, NAME, NAMESPACE } from '../scope.ts';

const LABELLED = `${at('oldObject', 'metadata.labels', '{}')}[?${text(PROTECT_LABEL)}].orValue("") == "true"`;

/** CEL has no clock, so an entry with a date would deny before it starts and after it expires. */
export function isUndated({ starts, expires }: ProtectEntry): boolean {
  return starts === undefined && expires === undefined;
}

function isOfKinds({ kinds }: Match): string {
  const qualified = 'request.kind.kind + "." + request.kind.group';
  return kinds
    ? any(
        isAmong('request.kind.kind', kinds),
        kinds.some((kind) => kind.includes('.')) && isAmong(`(${qualified})`, kinds),
      )
    : 'true';
}

export const protectedObject: CelCheck = {
  rule: deletionProtection,
  leavesOut: 'all that would take a protected object, such as its namespace, CRD or owner. Protect those too',
  triggers: [{ group: '*', resources: ['*'], operations: ['DELETE'], custom: true }],
  verdict(scope) {
    const entries = (scope.policy.file.protect ?? []).filter(isUndated).map((entry, index) => {
      const { kinds: _kinds, ...rest } = entry.match;
      return { entry, matches: scope.define(`protect${index}`, all(isOfKinds(entry.match), scope.matches(rest))) };
    });
    const byPolicy = entries.map(
      ({ entry, matches }) => `${matches} ? ${text(`${describeSource(entry)} ${CHANGE_POLICY}`)} : `,
    );
    const byLabel = text(`${describeSource(undefined)} If it has to go, first remove the label.`);
    const name = `(${NAMESPACE} == "" || request.kind.kind == "Namespace" ? "" : string(${NAMESPACE}) + "/") + string(${NAME})`;
    return {
      when: all(
        `${at('oldObject', 'metadata.deletionTimestamp', 'null')} == null`,
        `(${[LABELLED, ...entries.map(({ entry }) => isOfKinds(entry.match))].join(' || ')})`,
      ),
      fires: any(LABELLED, ...entries.map(({ matches }) => matches)),
      mild: 'false',
      message: `request.kind.kind + " " + ${name} + " is protected " + (${byPolicy.join('')}${byLabel})`,
    };
  },
};
