// The rules about StatefulSets, in CEL.
import { gracePeriodMissing, LAST_APPLIED } from '../../../rules/grace-period-missing.ts';
import { scaleDownDeletesClaims } from '../../../rules/scale-down-deletes-claims.ts';
import { HELM_RELEASE, statefulsetScaleFirst } from '../../../rules/statefulset-scale-first.ts';
import { all, any, at, sentence, text } from '../cel.ts';
import { type CelCheck, FULL_NAME, option } from '../check.ts';
import { NAME, NAMESPACE } from '../scope.ts';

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

function retainCommand(patch: object): string {
  return sentence(['kubectl -n '], NAMESPACE, [' patch sts '], NAME, [
    ` -p '${JSON.stringify({ spec: { persistentVolumeClaimRetentionPolicy: patch } })}'`,
  ]);
}

export const scaleFirst: CelCheck = {
  rule: statefulsetScaleFirst,
  verdict(scope) {
    const wanted = scope.define('wanted', at('oldObject', 'spec.replicas', '1'));
    const orphans = any(
      `${at('request', 'options.propagationPolicy', '""')} == "Orphan"`,
      at('request', 'options.orphanDependents', 'false'),
    );
    const sparesReleases = scope.setting(
      'helmReleases',
      option(statefulsetScaleFirst, 'helmReleases', 'max', ({ helmReleases }) => Number(helmReleases === 'warn')),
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
    const advice = [
      `${keeps} ? ${text('Deleting keeps its claims, which whenScaled: Delete would destroy; stop its members by hand if order matters.')}`,
      `${owned} ? ${text('Stop it through its owner.')}`,
      `${risky} ? ${sentence(['Scaling to 0 also deletes its claims. To keep them, first run: '], retainCommand({ whenScaled: 'Retain', whenDeleted: 'Retain' }))}`,
      sentence(['Run: kubectl -n '], NAMESPACE, [' scale statefulset '], NAME, [' --replicas=0']),
    ].join(' : ');
    const running = sentence(
      [' still has '],
      `string(${wanted})`,
      `(${wanted} == 1 ? ${text(' replica; deleting it leaves nothing to show whether the pod ends. ')} : ${text(' replicas; deleting it stops them all at once, in no order. ')})`,
      `(${advice})`,
    );
    return {
      when: all('!has(oldObject.metadata.deletionTimestamp)', `!${orphans}`),
      fires: any(`${wanted} > 0`, `${at('oldObject', 'status.replicas', '0')} > 0`),
      mild: any(`${wanted} == 0`, keeps, owned, sparedRelease),
      message: sentence(
        FULL_NAME,
        `(${wanted} == 0 ? ${text(' is scaled to 0, but has pods left, which deleting it does not remove any sooner.')} : ${running})`,
      ),
    };
  },
};

export const scaleDown: CelCheck = {
  rule: scaleDownDeletesClaims,
  leavesOut: 'kubectl scale, whose request does not carry the StatefulSet',
  triggers: [{ group: 'apps', resources: ['statefulsets'], operations: ['UPDATE'] }],
  verdict: () => ({
    when: `${at('object', 'spec.replicas', '1')} < ${at('oldObject', 'spec.replicas', '1')}`,
    fires: losesClaimsWhenScaled('object'),
    mild: 'false',
    message: sentence(
      ['Scaling '],
      FULL_NAME,
      [' down deletes the claims of the pods that go. To keep the data: '],
      retainCommand({ whenScaled: 'Retain' }),
    ),
  }),
};

/** Only the traces of an apply show that the author left the grace out. */
function neverChose(root: string): string {
  const applied = `${at(root, 'metadata.annotations', '{}')}[?${text(LAST_APPLIED)}].orValue("")`;
  const managers = at(root, 'metadata.managedFields', '[]');
  const owned = at('m', 'fieldsV1.f:spec.f:template.f:spec', '{}');
  const byManagers = all(
    `${managers}.exists(m, m.operation == "Apply" && size(${owned}) > 0)`,
    `!${managers}.exists(m, "f:terminationGracePeriodSeconds" in ${owned})`,
  );
  return all(
    `${at(root, 'spec.template.spec.terminationGracePeriodSeconds', '30')} == 30`,
    `(${applied}.contains(${text('"template"')}) ? !${applied}.contains("terminationGracePeriodSeconds") : ${byManagers})`,
  );
}

export const graceMissing: CelCheck = {
  rule: gracePeriodMissing,
  verdict: () => ({
    when: neverChose('object'),
    fires: `(oldObject == null || !${neverChose('oldObject')})`,
    mild: 'false',
    message: sentence(['StatefulSet '], FULL_NAME, [
      ' sets no grace period, so its pods are killed after 30s. Set terminationGracePeriodSeconds to what a clean stop takes.',
    ]),
  }),
};
