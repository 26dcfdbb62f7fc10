// What `why` says when the drain itself fails, when an operator cannot write its PDBs, and when a pod lingers.
import t from 'tap';
import { containerStatus, merged, ownedBy } from '#test/support/objects.js';
import { ago, LIVE, lease, node, object, running, WEB, web } from '../rules/world.js';
import { CORDONED, custom, daemonPod, warning, why } from './placing.js';
import { ready } from './waits.js';

const STEADY = { status: { conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: ago(9000) }] } };
const drain = (items, logs, more = {}) => why(merged(node(merged(CORDONED, more)), STEADY), [lease(5), ...items], logs);
const STATUS = { disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 };
const budget = (metadata = {}) =>
  object('PodDisruptionBudget', 'web', {
    metadata,
    spec: { minAvailable: 1, selector: { matchLabels: { app: 'web' } } },
    status: STATUS,
  });

function attempt(name, age, exitCode = 1, labels = {}) {
  const containerStatuses = [containerStatus('app', { terminated: { exitCode, finishedAt: ago(age) } })];
  return running(name, {
    metadata: { creationTimestamp: ago(age + 5), labels, ...ownedBy('Job', 'maintain', 'batch/v1') },
    status: { phase: exitCode ? 'Failed' : 'Succeeded', containerStatuses },
  });
}

t.test("the error of the node's own drain Job picks the step", async (t) => {
  const rbac =
    'pods "a" is forbidden: User "system:serviceaccount:shop:up" cannot get resource "pods" in API group "" in the namespace "b"';
  const failed = attempt('drain-worker-3-a', 100);
  const rows = [
    ['named for the node', [failed], rbac, 'add get on pods to its ClusterRole'],
    ['labelled for it', [attempt('upgrade-a', 100, 1, { node: 'worker-3' })], rbac, 'add get on pods'],
    ['another class', [failed], 'x509: certificate has expired or is not yet valid', 'Renew the certificate'],
    ['its own fault comes before a PDB', [failed, budget()], rbac, 'add get on pods'],
    ['the echo of a PDB does not', [failed, budget()], 'error: global timeout reached', 'scale deployment/web'],
    ['for another node', [attempt('drain-worker-30-a', 100)], rbac, 'stopped asking for evictions'],
    ['another kind of Job', [attempt('backup-worker-3-a', 100)], rbac, 'stopped asking for evictions'],
    ['before the cordon', [attempt('drain-worker-3-a', 5000)], rbac, 'stopped asking for evictions'],
    ['a later attempt succeeded', [failed, attempt('drain-worker-3-b', 50, 0)], rbac, 'stopped asking for evictions'],
  ];
  for (const [title, items, error, first] of rows) {
    const answer = await drain([...WEB.slice(0, 2), ready(WEB[2]), ...items], { [items[0].metadata.name]: error });
    t.match(answer.first, first, title);
  }
});

t.test('a drainer that has given up on an empty node', async (t) => {
  const noted = (reason) => ({ metadata: { annotations: { 'acme.io/reason': reason } } });
  const event = (age) =>
    merged(warning(node(), 'FailedToDrain', 'timed out'), {
      metadata: { namespace: 'default' },
      lastTimestamp: ago(age),
    });
  const rows = [
    ['an annotation', [], noted('failed to drain node after 1 hour'), true],
    ['an old Event', [event(900)], {}, true],
    ['a recent Event', [event(20)], {}, false],
    ['an Event of an earlier drain', [event(3000)], {}, false],
    ['another annotation', [], noted('drain requested'), false],
    ['pods are left', WEB, noted('drain requested'), false],
  ];
  for (const [title, items, more, gaveUp] of rows) {
    const { first, stuck } = await drain([daemonPod('agent'), ...items], {}, more);
    t.same([first.includes('Restart the controller'), stuck], [gaveUp, false], title);
  }
});

t.test('an operator whose PDBs are refused', async (t) => {
  const metadata = ownedBy('Shop', 'main', 'acme.io/v1');
  const operator = merged(web(), { metadata: { name: 'acme-operator', uid: 'operator' } });
  const items = [
    web({ metadata }),
    WEB[1],
    ready(WEB[2]),
    budget(metadata),
    operator,
    custom('acme.io/v1', 'Shop', 'main'),
  ];
  const denied = 'admission webhook "policy.example.com" denied the request: not allowed';
  const rows = [
    [`failed to create pdb "other": ${denied}`, true],
    [`failed to create service "other": ${denied}`, false],
    ['failed to update pdb "other": the object has been modified', false],
  ];
  for (const [error, leads] of rows)
    t.equal(
      (await drain(items, { 'acme-operator': error })).first.includes('Exempt the PDBs in namespace shop'),
      leads,
      error,
    );
});

t.test('a pod that lingers is told what to fix for next time', async (t) => {
  const up = containerStatus('app', { running: { startedAt: ago(9000) } });
  const pair = {
    spec: { containers: [{ name: 'app' }, { name: 'other' }] },
    status: { containerStatuses: [up, containerStatus('other', { terminated: { exitCode: 0, finishedAt: ago(2) } })] },
  };
  const hook = { spec: { containers: [{ name: 'app', lifecycle: { preStop: { httpGet: { port: 80 } } } }] } };
  const rows = [
    ['most of the grace period', 250, {}, /Waiting is safe.*pods: make PID 1 of app exit on SIGTERM/],
    ['with a hook', 250, hook, /Waiting is safe.*correct the preStop hook of app/],
    ['one container outlives another', 40, pair, /Waiting is safe.*PID 1 of app exit/],
    ['but only just', 5, pair, 'Wait. The pod counts as stuck'],
    ['early in the grace period', 10, {}, 'Wait. The pod counts as stuck'],
  ];
  for (const [title, taken, more, first] of rows) {
    const metadata = { deletionTimestamp: ago(taken - 300), deletionGracePeriodSeconds: 300 };
    t.match((await why(running('slow', { ...more, metadata }), LIVE)).first, first, title);
  }
});
