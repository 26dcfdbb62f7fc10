// The pod annotations of mutate.ts, as a MutatingAdmissionPolicy.
import { ANNOTATIONS } from '../../kube/names.ts';
import { NETWORK_TYPES } from '../../kube/storage/volumes.ts';
import type { Layer } from '../../policy/format.ts';
import { DURATION_PATTERN } from '../../util/time.ts';
import { POD_CREATES, skipping } from '../registration.ts';
import { all, any, at, text, texts } from './cel.ts';
import { CelScope } from './scope.ts';
import { type Export, MODE, withBinding } from './validating.ts';

/** The words of risks.ts, in its order. Every new pod pays for this, so most get by with one pass over each list. */
function risksOf(): string {
  const volumes = at('object', 'spec.volumes', '[]');
  const containers = `(${at('object', 'spec.initContainers', '[]')} + object.spec.containers)`;
  const hook = (name: string): string =>
    `${containers}.exists(c, has(c.lifecycle) && has(c.lifecycle.${name}) && !has(c.lifecycle.${name}.sleep))`;
  const subPath = 'has(c.volumeMounts) && c.volumeMounts.exists(m, has(m.subPath) || has(m.subPathExpr))';
  const networkTypes = texts(NETWORK_TYPES.filter((type) => type !== 'csi'));
  const isHarmless = ['projected', 'configMap', 'secret', 'emptyDir'].map((type) => `has(v.${type})`).join(' || ');
  const tests = {
    claim: `${volumes}.exists(v, has(v.persistentVolumeClaim) || has(v.ephemeral))`,
    csi: `${volumes}.exists(v, has(v.csi))`,
    'network-volume': `${volumes}.exists(v, v.exists(type, type in ${networkTypes}))`,
    subpath: `${containers}.exists(c, ${subPath})`,
    prestop: hook('preStop'),
    poststart: hook('postStart'),
    'device-claim': 'has(object.spec.resourceClaims)',
  };
  const words = Object.entries(tests).map(([word, test]) => `${test} ? ${text(word)} : ""`);
  const mayHaveOne = any(
    `has(object.spec.volumes) && object.spec.volumes.exists(v, !(${isHarmless}))`,
    `object.spec.containers.exists(c, has(c.lifecycle) || ${subPath})`,
    'has(object.spec.initContainers)',
    tests['device-claim'],
  );
  return `${mayHaveOne} ? [${words.join(', ')}].filter(word, word != "").join(",") : ""`;
}

/** A wrong timer would stay with the pod for life, so under an override that expires there is none. */
function timerOf(scope: CelScope): { value: string; known: string } {
  const isSetBy = ({ watchdog }: Layer): string | undefined => watchdog?.stuckAfter;
  const timers = [...new Set(scope.everySettings().map(({ watchdog }) => watchdog.stuckAfterText))];
  const index = scope.setting('timer', {
    isSetBy,
    valueIn: ({ watchdog }) => timers.indexOf(watchdog.stuckAfterText),
    lax: 'min',
  });
  const passing = scope.overrides.filter((override) => override.expires && isSetBy(override));
  return {
    value: `${texts(timers)}[${index}]`,
    known: all(...passing.map((override) => `!${scope.mayApply(override)}`)),
  };
}

export function mutatingPolicy(version: string, { policy, now, skipNamespaces }: Export): object[] {
  const scope = new CelScope(policy, now);
  if (scope.everySettings().every(({ mode }) => mode === 'audit')) return [];
  const present = (key: string): string => `object.metadata.annotations[?${text(key)}].orValue("")`;
  const add = (path: string, value: string): string =>
    `[JSONPatch{op: "add", path: ${text(`/metadata/annotations${path}`)}, value: ${value}}]`;
  const addIf = (wanted: string, key: string, value: string): string =>
    `(${wanted} ? ${add(`/${key.replace('/', '~1')}`, value)} : [])`;
  const [risks, timer] = [scope.define('risks', risksOf()), timerOf(scope)];
  const stuckAfter = present(ANNOTATIONS.stuckAfter);
  const needsTimer = all(timer.known, any(`${stuckAfter} == ""`, `!${stuckAfter}.matches(${text(DURATION_PATTERN)})`));
  const addRisks = (current: string): string => addIf(`${risks} != ${current}`, ANNOTATIONS.risks, risks);
  const beside = `${addIf(needsTimer, ANNOTATIONS.stuckAfter, timer.value)} + ${addRisks(present(ANNOTATIONS.risks))}`;
  // Adding below a map that is absent fails.
  const withTimer = add('', `{${text(ANNOTATIONS.stuckAfter)}: ${timer.value}}`);
  const alone = `(${timer.known} ? ${withTimer} : ${add('', '{}')}) + ${addRisks('""')}`;
  const isAudit = `${scope.setting('mode', MODE)} == 1`;
  const expression = `${isAudit} ? [] : has(object.metadata.annotations) ? ${beside} : ${alone}`;
  const spec = {
    failurePolicy: 'Ignore',
    // A later policy or webhook may inject a sidecar, and with it new risks.
    reinvocationPolicy: 'IfNeeded',
    matchConstraints: { resourceRules: POD_CREATES, ...skipping(skipNamespaces) },
    variables: scope.variables,
    mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression } }],
  };
  return withBinding(version, 'pod-annotations', spec);
}
