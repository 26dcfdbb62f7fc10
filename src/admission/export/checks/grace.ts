// grace-period-limits, in CEL.

import { DEFAULT_GRACE_SECONDS } from '../../../kube/pods/pod.ts';
import { podSpecPath } from '../../../kube/pods/workload.ts';
import { gracePathOf, type WorkloadKind } from '../../../kube/pods/workload-table.ts';
import { DISK_SOURCE } from '../../../kube/schema/fields.ts';
import { type GraceLimits, gracePeriodLimits } from '../../../rules/grace-period-limits.ts';
import { all, any, at, sentence, text, texts } from '../cel.ts';
import { type CelCheck, FULL_NAME, option } from '../check.ts';
import type { CelScope, Setting } from '../scope.ts';
import { isControlled } from './statefulsets.ts';

const FIELD = 'terminationGracePeriodSeconds';
/** The kinds that do not keep their pod spec where a Deployment does. */
const OWN_PATHS = ['Pod', 'CronJob', 'PodTemplate'];
const KIND = 'request.kind.kind';
const RESOURCE = 'request.resource.resource + "." + request.resource.group';

const nameOf = ({ resource, group }: WorkloadKind): string => `${resource}.${group}`;

function isOneOf(rows: readonly WorkloadKind[]): string | false {
  return rows.length > 0 && `${RESOURCE} in ${texts(rows.map(nameOf))}`;
}

/** Picks by the request's kind. */
function byKind(
  rows: readonly WorkloadKind[],
  own: (specPath: string) => string,
  custom: (row: WorkloadKind) => string,
): string {
  const ofOwn = OWN_PATHS.map((kind) => `${KIND} == ${text(kind)} ? ${own(podSpecPath(kind))} : `).join('');
  const ofCustom = rows.map((row) => `${RESOURCE} == ${text(nameOf(row))} ? ${custom(row)} : `).join('');
  return `(request.resource.group in ["", "apps", "batch"] ? (${ofOwn}${own(podSpecPath('Deployment'))}) : ${ofCustom}dyn(null))`;
}

/** Null for a custom object that does not say. */
function graceOf(root: string, rows: readonly WorkloadKind[]): string {
  return byKind(
    rows,
    (specPath) => at(root, `${specPath}.${FIELD}`, String(DEFAULT_GRACE_SECONDS)),
    ({ podTemplate, gracePeriod }) => {
      const ofTemplate = podTemplate ? at(root, `${podTemplate}.spec.${FIELD}`, 'null') : 'null';
      return gracePeriod ? at(root, gracePeriod, ofTemplate) : ofTemplate;
    },
  );
}

/** What makes its pods exclusive with no lookup. A claim takes one, so it only earns a warning. */
function isExclusive(rows: readonly WorkloadKind[]): string {
  const volumes = byKind(
    rows,
    (path) => at('object', `${path}.volumes`, '[]'),
    ({ podTemplate }) => (podTemplate ? at('object', `${podTemplate}.spec.volumes`, '[]') : 'dyn([])'),
  );
  const waitsForFailure = (path: string): string =>
    `${at('object', `${path}.podReplacementPolicy`, `(${at('object', `${path}.podFailurePolicy`, 'null')} != null ? "Failed" : "")`)} == "Failed"`;
  const singleWriter = `${at('c', 'spec.accessModes', '[]')}.exists(m, m.startsWith("ReadWriteOnce"))`;
  return any(
    all('request.resource.group == "apps"', `${KIND} == "StatefulSet"`),
    `${at('object', 'spec.strategy.type', '""')} == "Recreate"`,
    all('request.resource.group == "batch"', any(waitsForFailure('spec'), waitsForFailure('spec.jobTemplate.spec'))),
    all(`${KIND} == "Pod"`, `"statefulset.kubernetes.io/pod-name" in ${at('object', 'metadata.labels', '{}')}`),
    `${volumes}.exists(v, ${texts(Object.keys(DISK_SOURCE))}.exists(disk, disk in v && !v[disk].?readOnly.orValue(false)))`,
    isOneOf(rows.filter(({ exclusive }) => exclusive)),
    `${at('object', 'spec.volumeClaimTemplates', '[]')}.exists(c, ${singleWriter})`,
  );
}

function limit(scope: CelScope, key: keyof GraceLimits, lax: Setting['lax']): string {
  return scope.setting(
    key,
    option(gracePeriodLimits, key, lax, (options) => Number(options[key])),
  );
}

export const graceLimits: CelCheck = {
  rule: gracePeriodLimits,
  leavesOut:
    'clamping, and the denial of too short a grace where only a claim or an owner makes the pod exclusive, which is a warning',
  verdict(scope) {
    const rows = scope.policy.workloads.all.filter(gracePathOf);
    const every = scope.everySettings.map((settings) => settings.rule(gracePeriodLimits).options);
    const lowest = Math.max(...every.map(({ minSeconds }) => minSeconds));
    const highest = Math.min(...every.flatMap(({ maxSeconds, warnAboveSeconds }) => [maxSeconds, warnAboveSeconds]));
    const isOutside = (value: string): string => `(${value} < ${lowest} || ${value} > ${highest})`;
    const grace = scope.define('grace', graceOf('object', rows));
    const [max, warnAbove, min] = [
      limit(scope, 'maxSeconds', 'max'),
      limit(scope, 'warnAboveSeconds', 'max'),
      limit(scope, 'minSeconds', 'min'),
    ];
    const long = scope.define('long', `${grace} > ${max} || ${grace} > ${warnAbove}`);
    const neverZero = isOneOf(rows.filter((row) => row.neverZero));
    const bound = `string(${grace} > ${max} ? ${max} : ${warnAbove})`;
    const tooLong = sentence(
      [', above '],
      bound,
      ['s; a pod that hangs holds up drains and rollouts that long. Set its grace to '],
      bound,
      [' or less.'],
    );
    const tooShort = sentence(
      [', below the minimum of '],
      `string(${min})`,
      ['s; it is killed before it can stop cleanly, and at 0 every delete is a force delete. Set its grace to '],
      `string(${min})`,
      [' or more.'],
    );
    return {
      // Pods are by far the most, so they take the shortest way.
      when: `(request.resource.resource == "pods" ? ${isOutside(`dyn(object).spec.${FIELD}`)} : [${graceOf('object', rows)}].exists(g, type(g) == int && ${isOutside('g')}))`,
      fires: all(
        any(long, all(`${grace} < ${min}`, neverZero && `!(${grace} <= 0 && ${neverZero})`)),
        `(oldObject == null || ${graceOf('oldObject', rows)} != ${grace})`,
      ),
      mild: any(
        isControlled('object'),
        `${limit(scope, 'clamp', 'max')} == 1`,
        isOneOf(rows.filter(({ listed }) => !listed)),
        `(${long} ? ${grace} <= ${max} : !${isExclusive(rows)})`,
      ),
      message: sentence(
        KIND,
        [' '],
        FULL_NAME,
        [' has '],
        `string(${grace})`,
        ['s of grace'],
        `(${long} ? ${tooLong} : ${tooShort})`,
      ),
    };
  },
};
