import t from 'tap';
import { judgeCase } from './engine.js';

const WORKER = { group: 'example.com', kind: 'Worker', resource: 'workers' };
const TEMPLATE = { podTemplate: 'spec.template' };
const OWN_FIELD = { gracePeriod: 'spec.stopSeconds' };
const graced = (terminationGracePeriodSeconds) => ({ template: { spec: { terminationGracePeriodSeconds } } });
const IN_TEMPLATE = 'spec.template.spec.terminationGracePeriodSeconds';

/** The policy's entry for the kind, the object's spec, and the action and path of its finding. */
const CASES = {
  'a week in the template': [TEMPLATE, graced(604800), ['deny', IN_TEMPLATE]],
  'a week in its own field': [OWN_FIELD, { stopSeconds: 604800 }, ['deny', 'spec.stopSeconds']],
  'its own field, which outranks the template': [
    { ...TEMPLATE, ...OWN_FIELD },
    { stopSeconds: 30, ...graced(604800) },
  ],
  'the template, where its own field is unset': [{ ...TEMPLATE, ...OWN_FIELD }, graced(604800), ['deny', IN_TEMPLATE]],
  'no grace period': [TEMPLATE, { template: { spec: {} } }],
  '0, where pods must not overlap': [TEMPLATE, graced(0), ['deny', IN_TEMPLATE]],
  '0, where pods may overlap': [{ ...TEMPLATE, exclusive: false }, graced(0), ['warn', IN_TEMPLATE]],
  '0, with the Recreate strategy': [
    { ...TEMPLATE, exclusive: false },
    { ...graced(0), strategy: { type: 'Recreate' } },
    ['deny', IN_TEMPLATE],
  ],
};

for (const [name, [entry, spec, expected]] of Object.entries(CASES)) {
  t.test(`grace-period-limits on a custom kind: ${name}`, async (t) => {
    const request = {
      operation: 'CREATE',
      resource: { group: WORKER.group, version: 'v1', resource: WORKER.resource },
      kind: { kind: WORKER.kind },
      namespace: 'shop',
      object: { apiVersion: 'example.com/v1', kind: 'Worker', metadata: { name: 'w', namespace: 'shop' }, spec },
    };
    const policy = { workloads: [{ ...WORKER, ...entry }] };
    const { findings } = await judgeCase('grace-period-limits', { request, policy });
    t.strictSame(
      findings.map(({ action, path }) => [action, path]),
      expected ? [expected] : [],
    );
  });
}
