import {
  KNOWN_SIGNALS,
  type KnownSignal,
  type Signal,
  TERMINATION_FINALIZER,
} from '../../../kube/nodes/reboot-signals.ts';
import { noexecuteBeforeReboot, WORDS as REBOOT } from '../../../rules/noexecute-before-reboot.ts';
import { noexecuteTaint, WORDS } from '../../../rules/noexecute-taint.ts';
import type { Rule } from '../../../rules/rule.ts';
import { HAS_NOEXECUTE, UNLISTED_PODS, WELL_KNOWN_TAINTS } from '../../../rules/shared/taint-evictions.ts';
import { all, any, at, either, sentence, slot, text, texts } from '../cel.ts';
import { type CelCheck, type CelScope, SLOTS } from '../scope.ts';

/** Whether the request adds a taint that evicts, and that the rule does not ignore. */
function addsTaint(scope: CelScope, rule: Rule<{ readonly ignoreTaints: readonly string[] }>): string {
  const isSame = 'o.effect == "NoExecute" && o.key == t.key && o.?value == t.?value';
  const wasThere = `${at('oldObject', 'spec.taints', '[]')}.exists(o, ${isSame})`;
  const isNew = `t.effect == "NoExecute" && !t.key.matches(${text(WELL_KNOWN_TAINTS)}) && !${wasThere}`;
  const added = scope.define('added', `${at('object', 'spec.taints', '[]')}.filter(t, ${isNew}).map(t, t.key)`);
  const counts = (ignored: readonly string[]): string => `(${added}.exists(key, !(key in ${texts(ignored)})) ? 1 : 0)`;
  return `${scope.option(rule, 'ignoreTaints', 'min', counts)} == 1`;
}

/** A list of the mark's value, which is empty if the node lacks it. */
function valuesOf({ annotation, label, taint, condition }: Signal): string {
  const inMap = (path: string, key: string): string =>
    `${at('object', path, '{}')}[?${text(key)}].optMap(v, [v]).orValue([])`;
  if (annotation) return inMap('metadata.annotations', annotation);
  if (label) return inMap('metadata.labels', label);
  if (condition) return `${at('object', 'status.conditions', '[]')}.map(c, c.type == ${text(condition)}, c.status)`;
  return `${at('object', 'spec.taints', '[]')}.map(t, t.key == ${text(taint ?? '')}, t.?value.orValue(""))`;
}

function isMarkedBy(signals: readonly KnownSignal[], strength: Signal['strength']): string {
  const tests = signals
    .filter((signal) => (signal.strength ?? 'now') === strength)
    .map((signal) => {
      const counts =
        signal.value === undefined ? '!(value.lowerAscii() in ["false", "unknown"])' : `value == ${text(signal.value)}`;
      return `${valuesOf(signal)}.exists(value, ${all(counts, signal.onlyIf?.cel)})`;
    });
  return any(...tests);
}

/** 2 for a node that is about to reboot, 1 for one that has a reboot pending, and otherwise 0. */
function markOf(scope: CelScope): string {
  const leaving = all(
    'has(object.metadata.deletionTimestamp)',
    `${text(TERMINATION_FINALIZER)} in ${at('object', 'metadata.finalizers', '[]')}`,
  );
  const now = scope.define('rebootsNow', any(leaving, isMarkedBy(KNOWN_SIGNALS, 'now')));
  const pending = scope.define('rebootPending', isMarkedBy(KNOWN_SIGNALS, 'pending'));
  const mark = (signals: readonly Signal[]): string =>
    `(${any(now, isMarkedBy(signals, 'now'))} ? 2 : ${any(pending, isMarkedBy(signals, 'pending'))} ? 1 : 0)`;
  return scope.option(noexecuteBeforeReboot, 'signals', 'min', mark);
}

/** Call it after `addsTaint`, which defines `added`. */
function taintNames(scope: CelScope): string {
  return slot(scope.define('taints', 'variables.added.map(key, key + ":NoExecute").join(", ")'));
}

export const beforeReboot: CelCheck = {
  rule: noexecuteBeforeReboot,
  leavesOut: 'the warning when a node is marked for reboot during a taint eviction',
  verdict(scope) {
    const adds = addsTaint(scope, noexecuteBeforeReboot);
    const mark = markOf(scope);
    const state = either(`${mark} == 2`, REBOOT.now(SLOTS.name), REBOOT.pending(SLOTS.name));
    const effect = REBOOT.evicts(taintNames(scope), 'its pods') + REBOOT.effect;
    return {
      when: HAS_NOEXECUTE,
      fires: all(adds, `${mark} > 0`),
      mild: `${mark} == 1`,
      message: `${state} + ${sentence(`${effect} ${REBOOT.fix(SLOTS.name)}`)}`,
    };
  },
};

export const anyTaint: CelCheck = {
  rule: noexecuteTaint,
  verdict: (scope) => ({
    when: HAS_NOEXECUTE,
    fires: addsTaint(scope, noexecuteTaint),
    mild: 'false',
    message: sentence(
      `${WORDS.message(taintNames(scope), SLOTS.name, UNLISTED_PODS.what())} ` +
        WORDS.fix(SLOTS.name, UNLISTED_PODS.howLong),
    ),
  }),
};
