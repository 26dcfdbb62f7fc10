import fc from 'fast-check';
import t from 'tap';
import { failed } from '#src/kube/view.js';
import { whyJson } from '#src/output/why-json.js';
import { renderWaitGraphs } from '#src/output/why-text.js';
import { CASES, chainIn, variant } from '#test/support/cases.js';
import { VARIANTS } from './variants.js';

const SEED = 20261225;
const ALL = [...CASES, ...VARIANTS.map(([, id, change]) => variant(id, change))];
const PODS = ALL.filter(({ kind }) => kind === 'Pod');
const OWNERS = ['StatefulSet', 'ReplicaSet', 'Deployment', 'DaemonSet', 'Job', 'PersistentVolumeClaim'];

/** One case's pod with another's node, Lease and Events, so that faults meet which no case has together. */
const mixed = fc
  .tuple(...[0, 1, 2].map(() => fc.constantFrom(...PODS.filter(({ name }) => name === 'app-0'))))
  .map(([base, nodes, events]) => {
    const source = ({ kind }) => ({ Node: nodes, Lease: nodes, Event: events })[kind] ?? base;
    return {
      ...base,
      items: [...new Set([base, nodes, events])].flatMap((each) => each.items.filter((item) => source(item) === each)),
    };
  });
const anyPod = fc.oneof(fc.constantFrom(...PODS), mixed);

const verdict = async (each, wrap) => (await chainIn(each, wrap)).diagnosis.forceDelete;
const holds = (t, property, numRuns) => t.resolves(fc.assert(property, { seed: SEED, numRuns }));

t.test('no forbidden or failed lookup turns unsafe into safe', (t) =>
  holds(
    t,
    fc.asyncProperty(anyPod, fc.func(fc.integer({ min: 0, max: 5 })), async (each, fate) => {
      const breaking = (view) => ({
        ...view,
        get: async (...args) => (fate(args) < 2 ? failed('forbidden') : view.get(...args)),
        list: async (...args) => {
          const whole = await view.list(...args);
          return [failed('forbidden'), { ...failed('cut short'), partial: whole.value?.slice(1) }][fate(args)] ?? whole;
        },
      });
      return (await verdict(each)) !== 'unsafe' || (await verdict(each, breaking)) === 'unsafe';
    }),
    800,
  ),
);

t.test('no Node or owner left out of a dump turns unsafe into safe', (t) =>
  holds(
    t,
    fc.asyncProperty(
      anyPod,
      fc.subarray(['Node', ...OWNERS], { minLength: 1 }),
      fc.boolean(),
      async (each, kinds, othersRemain) => {
        const strangers = othersRemain
          ? kinds.map((kind) => ({ kind, metadata: { name: 'stranger', namespace: each.namespace } }))
          : [];
        const items = [...each.items.filter(({ kind }) => !kinds.includes(kind)), ...strangers];
        // An absence that dump recorded is not a Node left out.
        const whole = { ...each, notes: undefined };
        return (await verdict(whole)) !== 'unsafe' || (await verdict({ ...whole, items })) === 'unsafe';
      },
    ),
    400,
  ),
);

t.test('the order of the objects, and their being repeated, do not matter', (t) =>
  holds(
    t,
    fc.asyncProperty(
      fc
        .oneof(fc.constantFrom(...ALL), mixed)
        .chain((each) =>
          fc.tuple(fc.constant(each), fc.shuffledSubarray(each.items, { minLength: each.items.length })),
        ),
      async ([each, items]) =>
        JSON.stringify(await chainIn(each)) ===
        JSON.stringify(await chainIn({ ...each, items: [...items, ...items.slice(1)] })),
    ),
    200,
  ),
);

function placesIn(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    key === 'managedFields' ? [] : [[value, key], ...placesIn(item)],
  );
}

const odd = fc.constantFrom(
  undefined,
  null,
  '',
  'x',
  '__proto__',
  '9999-99-99T00:00:00Z',
  -1,
  1e308,
  0.5,
  true,
  [],
  [null],
  [[]],
  {},
  { length: 1 },
);

t.test('no missing or malformed field crashes it', (t) =>
  holds(
    t,
    fc.asyncProperty(
      fc.constantFrom(...ALL),
      fc.array(fc.tuple(fc.nat(), odd), { minLength: 1, maxLength: 12, size: 'max' }),
      async (each, edits) => {
        const items = structuredClone(each.items);
        const places = items.flatMap(placesIn);
        for (const [index, value] of edits) {
          const [parent, key] = places[index % places.length];
          parent[key] = structuredClone(value);
        }
        const chain = await chainIn({ ...each, items });
        return !chain || (renderWaitGraphs([chain]).length > 0 && JSON.parse(whyJson([chain], 0)).diagnoses.length > 0);
      },
    ),
    800,
  ),
);
