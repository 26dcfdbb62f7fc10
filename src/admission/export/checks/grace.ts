import { DEFAULT_GRACE_SECONDS } from '../../../kube/pods/pod.ts';
import { podSpecPath } from '../../../kube/pods/workload.ts';
import { gracePathOf, type WorkloadKind } from '../../../kube/pods/workload-table.ts';
import { DISK_SOURCE } from '../../../kube/schema/fields.ts';
import { gracePeriodLimits, WORDS } from '../../../rules/grace-period-limits.ts';
import { all, any, at, either, sentence, slot, text, texts } from '../cel.ts';
import { type CelCheck, FULL_NAME } from '../scope.ts';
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

function byKind(
  rows: readonly WorkloadKind[],
  own: (specPath: string) => string,
  custom: (row: WorkloadKind) => string,
): string {
  const ofOwn = OWN_PATHS.map((kind) => `${KIND} == ${text(kind)} ? ${own(podSpecPath(kind))} : `).join('');
  const ofCustom = rows.map((row) => `${RESOURCE} == ${text(nameOf(row))} ? ${custom(row)} : `).join('');
  const builtIn = ofOwn + own(podSpecPath('Deployment'));
  return `(request.resource.group in ["", "apps", "batch"] ? (${builtIn}) : ${ofCustom}dyn(null))`;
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

/** Whether the request alone shows that its pods must never run twice. A PVC needs a lookup, so it only warns. */
function isExclusive(rows: readonly WorkloadKind[]): string {
  const volumes = byKind(
    rows,
    (path) => at('object', `${path}.volumes`, '[]'),
    ({ podTemplate }) => (podTemplate ? at('object', `${podTemplate}.spec.volumes`, '[]') : 'dyn([])'),
  );
  const waitsForFailure = (path: string): string => {
    const byDefault = `(${at('object', `${path}.podFailurePolicy`, 'null')} != null ? "Failed" : "")`;
    return `${at('object', `${path}.podReplacementPolicy`, byDefault)} == "Failed"`;
  };
  const disks = texts(Object.keys(DISK_SOURCE));
  const singleWriter = `${at('c', 'spec.accessModes', '[]')}.exists(m, m.startsWith("ReadWriteOnce"))`;
  return any(
    all('request.resource.group == "apps"', `${KIND} == "StatefulSet"`),
    `${at('object', 'spec.strategy.type', '""')} == "Recreate"`,
    all('request.resource.group == "batch"', any(waitsForFailure('spec'), waitsForFailure('spec.jobTemplate.spec'))),
    all(`${KIND} == "Pod"`, `"statefulset.kubernetes.io/pod-name" in ${at('object', 'metadata.labels', '{}')}`),
    `${volumes}.exists(v, ${disks}.exists(disk, disk in v && !v[disk].?readOnly.orValue(false)))`,
    isOneOf(rows.filter(({ exclusive }) => exclusive)),
    `${at('object', 'spec.volumeClaimTemplates', '[]')}.exists(c, ${singleWriter})`,
  );
}

export const graceLimits: CelCheck = {
  rule: gracePeriodLimits,
  leavesOut: 'clamp. Too short a grace period only gets a warning if a PVC or an owner makes the pod stateful',
  verdict(scope) {
    const rows = scope.policy.workloads.all.filter(gracePathOf);
    const every = scope.everySettings().map((settings) => settings.rule(gracePeriodLimits).options);
    const lowest = Math.max(...every.map(({ minSeconds }) => minSeconds));
    const highest = Math.min(...every.flatMap(({ maxSeconds, warnAboveSeconds }) => [maxSeconds, warnAboveSeconds]));
    const isOutside = (value: string): string => `(${value} < ${lowest} || ${value} > ${highest})`;
    const grace = scope.define('grace', graceOf('object', rows));
    const max = scope.option(gracePeriodLimits, 'maxSeconds', 'max');
    const warnAbove = scope.option(gracePeriodLimits, 'warnAboveSeconds', 'max');
    const min = scope.option(gracePeriodLimits, 'minSeconds', 'min');
    const long = scope.define('long', `${grace} > ${max} || ${grace} > ${warnAbove}`);
    const neverZero = isOneOf(rows.filter((row) => row.neverZero));
    const bound = slot(scope.define('bound', `${grace} > ${max} ? ${max} : ${warnAbove}`));
    // A custom kind may have its own field.
    const field = 'the grace period';
    const tooLong = sentence(`${WORDS.tooLong(bound)} ${WORDS.fix(field, bound, 'less')}`);
    const tooShort = (effect: string): string =>
      `${WORDS.tooShort(slot(min))}${effect}. ${WORDS.fix(field, slot(min), 'more')}`;
    const belowMinimum = either(`${grace} == 0`, tooShort(WORDS.forced), tooShort(WORDS.killed));
    const subject = sentence(WORDS.subject(slot(KIND), FULL_NAME, `${slot(grace)}s`));
    const ofWorkload = `[${graceOf('object', rows)}].exists(g, type(g) == int && ${isOutside('g')})`;
    return {
      // Pods are by far the most, so they take the shortest way.
      when: `(request.resource.resource == "pods" ? ${isOutside(`dyn(object).spec.${FIELD}`)} : ${ofWorkload})`,
      fires: all(
        any(long, all(`${grace} < ${min}`, neverZero && `!(${grace} <= 0 && ${neverZero})`)),
        `(oldObject == null || ${graceOf('oldObject', rows)} != ${grace})`,
      ),
      mild: any(
        isControlled('object'),
        `${scope.option(gracePeriodLimits, 'clamp', 'max')} == 1`,
        isOneOf(rows.filter(({ listed }) => !listed)),
        `(${long} ? ${grace} <= ${max} : !${isExclusive(rows)})`,
      ),
      message: `${subject} + (${long} ? ${tooLong} : ${belowMinimum})`,
    };
  },
};
