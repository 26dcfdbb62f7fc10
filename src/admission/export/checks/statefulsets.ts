import { gracePeriodMissing, LAST_APPLIED, WORDS as MISSING } from '../../../rules/grace-period-missing.ts';
import { WORDS as SCALING, scaleDownDeletesClaims } from '../../../rules/scale-down-deletes-claims.ts';
import { HELM_RELEASE, statefulsetScaleFirst, WORDS } from '../../../rules/statefulset-scale-first.ts';
import { all, any, at, either, sentence, slot, text } from '../cel.ts';
import { type CelCheck, FULL_NAME, SLOTS } from '../scope.ts';

export function isControlled(root: string): string {
  return `${at(root, 'metadata.ownerReferences', '[]')}.exists(o, ${at('o', 'controller', 'false')})`;
}

function retention(root: string, key: string): string {
  return at(root, `spec.persistentVolumeClaimRetentionPolicy.${key}`, '"Retain"');
}

function losesClaimsWhenScaled(root: string): string {
  return all(
    `${retention(root, 'whenScaled')} == "Delete"`,
    `size(${at(root, 'spec.volumeClaimTemplates', '[]')}) > 0`,
  );
}

export const scaleFirst: CelCheck = {
  rule: statefulsetScaleFirst,
  verdict(scope) {
    const wanted = scope.define('wanted', at('oldObject', 'spec.replicas', '1'));
    const orphans = any(
      `${at('request', 'options.propagationPolicy', '""')} == "Orphan"`,
      at('request', 'options.orphanDependents', 'false'),
    );
    const sparesReleases = scope.option(statefulsetScaleFirst, 'helmReleases', 'max', (value) =>
      Number(value === 'warn'),
    );
    const sparedRelease = all(
      `${text(HELM_RELEASE)} in ${at('oldObject', 'metadata.annotations', '{}')}`,
      `${sparesReleases} == 1`,
    );
    const [risky, owned] = [
      scope.define('losesClaims', losesClaimsWhenScaled('oldObject')),
      scope.define('owned', isControlled('oldObject')),
    ];
    const keeps = scope.define(
      'deletingKeepsClaims',
      all(risky, `${retention('oldObject', 'whenDeleted')} != "Delete"`),
    );
    const fix = [
      `${keeps} ? ${text(WORDS.byHand)}`,
      `${owned} ? ${text(WORDS.throughOwner())}`,
      either(risky, WORDS.retainFirst(SLOTS), WORDS.scale(SLOTS)),
    ].join(' : ');
    const running = either(
      `${wanted} == 1`,
      WORDS.running(FULL_NAME, '1 replica', true),
      WORDS.running(FULL_NAME, `${slot(wanted)} replicas`, false),
    );
    return {
      when: all('!has(oldObject.metadata.deletionTimestamp)', `!${orphans}`),
      fires: any(`${wanted} > 0`, `${at('oldObject', 'status.replicas', '0')} > 0`),
      mild: any(`${wanted} == 0`, keeps, owned, sparedRelease),
      message: `(${wanted} == 0 ? ${sentence(WORDS.stopping(FULL_NAME, 'pods'))} : ${running} + " " + (${fix}))`,
    };
  },
};

export const scaleDown: CelCheck = {
  rule: scaleDownDeletesClaims,
  leavesOut: 'kubectl scale, whose request does not carry the StatefulSet',
  triggers: [{ group: 'apps', resources: ['statefulsets'], operations: ['UPDATE'] }],
  verdict(scope) {
    const replicas = at('object', 'spec.replicas', '1');
    const message = SCALING.message(FULL_NAME, slot(scope.define('replicas', replicas)), "the removed pods' PVCs");
    return {
      when: `${replicas} < ${at('oldObject', 'spec.replicas', '1')}`,
      fires: losesClaimsWhenScaled('object'),
      mild: 'false',
      message: sentence(`${message} ${SCALING.fix(SLOTS)}`),
    };
  },
};

/** Only the traces of an apply show that the author left the grace out. */
function omitsGrace(root: string): string {
  const applied = `${at(root, 'metadata.annotations', '{}')}[?${text(LAST_APPLIED)}].orValue("")`;
  const managers = at(root, 'metadata.managedFields', '[]');
  const owned = at('m', 'fieldsV1.f:spec.f:template.f:spec', '{}');
  const byManagers = all(
    `${managers}.exists(m, m.operation == "Apply" && size(${owned}) > 0)`,
    `!${managers}.exists(m, "f:terminationGracePeriodSeconds" in ${owned})`,
  );
  const byAnnotation = `!${applied}.contains("terminationGracePeriodSeconds")`;
  return all(
    `${at(root, 'spec.template.spec.terminationGracePeriodSeconds', '30')} == 30`,
    `(${applied}.contains(${text('"template"')}) ? ${byAnnotation} : ${byManagers})`,
  );
}

export const graceMissing: CelCheck = {
  rule: gracePeriodMissing,
  verdict: () => ({
    when: omitsGrace('object'),
    fires: `(oldObject == null || !${omitsGrace('oldObject')})`,
    mild: 'false',
    message: sentence(`${MISSING.message(FULL_NAME)} ${MISSING.fix}`),
  }),
};
