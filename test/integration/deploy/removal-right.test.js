import t from 'tap';
import { rights } from '#src/commands/doctor/checks/rights.js';
import { Policy } from '#src/policy/policy.js';
import { missing } from '#test/lab/binaries.js';
import { render } from '#test/lab/chart.js';

const on = { watchdog: { resolve: { enabled: true } } };
const live = { watchdog: { dryRun: false } };
const rehearsed = { watchdog: { dryRun: true, resolve: { enabled: true } } };
const enforce = { mode: 'enforce' };
const audit = (more, ...overrides) => ({ mode: 'audit', ...more, overrides });
const inside = (namespace, ...layers) => Object.assign({ match: { namespaces: [namespace] } }, ...layers);

/** Whether it needs the right, the policy, and the mode that is forced on it. */
const CASES = {
  'an override enforces what the base enables': [true, audit(on, inside('a', enforce))],
  'an override enables and enforces': [true, audit({}, inside('a', on, enforce))],
  'an override ends the dry run': [true, { ...rehearsed, overrides: [inside('a', live)] }],
  'one override enables, and another enforces': [true, audit({}, inside('a*', on), inside('ab', enforce))],
  'the forced mode enforces': [true, audit(on), 'enforce'],
  'the two overrides never meet': [false, audit({}, inside('a', on), inside('b', enforce))],
  'the override only rehearses': [false, { overrides: [inside('a', rehearsed)] }],
  'the dry run outlasts the mode': [false, audit(rehearsed, inside('a', enforce))],
  'the override is for callers': [false, audit(on, { match: { users: ['alice'] }, ...enforce })],
  'the override is for nodes': [false, audit(on, { match: { kinds: ['Node'] }, ...enforce })],
  'audit is forced': [false, audit(on, inside('a', enforce)), 'audit'],
};

/** The verbs on pods that doctor asks the API server about. */
async function askedByDoctor(policy) {
  const asked = [];
  const send = async ({ body }) => {
    asked.push(body.spec.resourceAttributes);
    return { status: { allowed: true } };
  };
  const watchdog = { account: { namespace: 'guard', name: 'graceguard' }, has: () => false, flag: () => undefined };
  await rights({
    api: { send },
    view: { now: Date.now },
    process: async (command) => (command === 'watchdog' ? watchdog : undefined),
    policyOf: async () => policy,
    agent: async () => undefined,
  });
  return asked.filter(({ resource }) => resource === 'pods').map(({ verb }) => verb);
}

for (const [name, [needed, policy, mode]] of Object.entries(CASES)) {
  t.test(`doctor: ${name}`, async (t) => {
    t.equal((await askedByDoctor(new Policy(policy, mode))).includes('delete'), needed);
  });
  t.test(`the chart: ${name}`, { skip: missing(['helm']) }, async (t) => {
    t.match(await render({ policy, mode }), needed ? { code: 1, stderr: /set watchdog.removal=true/ } : { code: 0 });
  });
}
