import fc from 'fast-check';
import t from 'tap';
import { answer } from '#src/admission/response.js';
import { ACTIONS } from '#src/rules/finding.js';
import { CASES, chainIn, variant } from '#test/support/cases.js';
import { claim, ownedBy, usingClaim, workload } from '#test/support/objects.js';
import { VARIANTS } from '#test/unit/diagnosis/variants.js';
import { judgeCase, TABLES } from './engine.js';
import { CLAIM, deleting, object, running } from './world.js';

const SEED = 20261225;
const FIRING = [...TABLES].flatMap(([id, { cases }]) =>
  cases.filter(({ action, cluster }) => action && cluster).map((example) => ({ id, example })),
);
const UNSAFE = [];
for (const each of [...CASES, ...VARIANTS.map(([, id, change]) => variant(id, change))])
  if ((await chainIn(each)).diagnosis.forceDelete === 'unsafe') UNSAFE.push(each);

/** Healthy applications that have nothing to do with a case, though they may share its namespace and its node. */
const strangers = fc
  .array(
    fc.record({
      prefix: fc.constantFrom('aa', 'zz'),
      namespace: fc.constantFrom('shop', 'aaa', 'kube-system'),
      nodeName: fc.constantFrom('worker-3', 'node-a', undefined),
      apps: fc.integer({ min: 1, max: 90 }),
      withClaim: fc.boolean(),
    }),
    { minLength: 1, maxLength: 2 },
  )
  .map((groups) =>
    groups.flatMap((group, index) =>
      Array.from({ length: group.apps }, (_, app) => application(`${group.prefix}${index}x${app}`, group)).flat(),
    ),
  );

function application(name, { namespace, nodeName = `node-of-${name}`, withClaim }) {
  const metadata = { namespace, ...ownedBy('ReplicaSet', `${name}-1`) };
  return [
    workload('Deployment', { namespace, name }),
    object('ReplicaSet', `${name}-1`, { metadata: { namespace, ...ownedBy('Deployment', name) } }),
    running(`${name}-1-p`, { metadata, spec: { nodeName, ...(withClaim && usingClaim(name)) } }),
    ...(withClaim ? [claim(namespace, name, { spec: { accessModes: ['ReadWriteMany'] } })] : []),
  ];
}

const strength = ({ findings }) => Math.max(0, ...findings.map(({ action }) => ACTIONS.indexOf(action)));
const holds = (t, property, numRuns) => t.resolves(fc.assert(property, { seed: SEED, numRuns, endOnFailure: true }));

t.test('unrelated objects never make a finding milder', (t) =>
  holds(
    t,
    fc.asyncProperty(
      fc.constantFrom(...FIRING),
      strangers,
      async ({ id, example }, more) =>
        strength(await judgeCase(id, { ...example, cluster: [...more, ...example.cluster] })) >=
        ACTIONS.indexOf(example.action),
    ),
    300,
  ),
);

t.test('where they push a list past its cap, the finding stays or the warning says that it is partial', (t) =>
  holds(
    t,
    fc.asyncProperty(fc.constantFrom(...FIRING), strangers, async ({ id, example }, more) => {
      const judgement = await judgeCase(id, { ...example, cluster: [...more, ...example.cluster], cap: 20 });
      const { warnings = [] } = answer(judgement.request, judgement).response;
      return strength(judgement) >= ACTIONS.indexOf(example.action) || /partly checked/.test(warnings.join(' '));
    }),
    200,
  ),
);

t.test('unrelated objects never make a verdict safer', (t) =>
  holds(
    t,
    fc.asyncProperty(
      fc.constantFrom(...UNSAFE),
      strangers,
      async (each, more) =>
        (await chainIn({ ...each, items: [...more, ...each.items] })).diagnosis.forceDelete !== 'safe',
    ),
    300,
  ),
);

t.test('a warning that is too long keeps what was not checked, its fix, and every word whole', async (t) => {
  const name = `data-${'x'.repeat(120)}`;
  const cluster = Array.from({ length: 30 }, (_, index) => running(`pod-${index}`));
  const judgement = await judgeCase('volume-in-use', {
    request: deleting({ ...CLAIM, metadata: { name, namespace: 'shop' } }),
    cluster,
    cap: 20,
  });
  const { warnings } = answer(judgement.request, judgement).response;
  const [{ message, fix }] = judgement.findings;
  t.match(message, 'Only partly checked: stopped after 20.');
  t.ok(warnings.length > 1 && warnings.every(({ length }) => length <= 256));
  t.equal(warnings.map((line) => line.replace('[volume-in-use] ', '')).join(' '), `${message} ${fix}`);
});
