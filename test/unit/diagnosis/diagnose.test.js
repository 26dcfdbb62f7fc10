import t from 'tap';
import { blameIn } from '#src/diagnosis/pods/kill-events.js';
import { deletionOf } from '#src/kube/pods/pod.js';
import { CASES, chainIn, variant } from '#test/support/cases.js';
import { podDiagnosisIn } from './pod-diagnosis.js';
import { VARIANTS } from './variants.js';

t.test('each saved case gives its expected answer', async (t) => {
  for (const each of CASES) {
    const { diagnosis } = await chainIn(each);
    t.equal(diagnosis.stuck, each.stuck, `${each.id}: stuck`);
    t.ok(each.cause.includes(diagnosis.cause), `${each.id}: ${diagnosis.cause}`);
    if (each.forceDelete)
      t.ok(each.forceDelete.includes(diagnosis.forceDelete), `${each.id}: ${diagnosis.forceDelete}`);
  }
});

t.test('one change to a case changes the answer as it should', async (t) => {
  for (const [title, id, change, cause, forceDelete, more] of VARIANTS) {
    const diagnosis = await podDiagnosisIn(variant(id, change));
    t.same([diagnosis.cause, diagnosis.forceDelete], [cause, forceDelete], title);
    for (const [key, wanted] of Object.entries(more ?? {}))
      t[wanted instanceof RegExp ? 'match' : 'equal'](diagnosis[key], wanted, `${title}: ${key}`);
  }
});

t.test('a force delete is offered only where it is safe, and after the repair', async (t) => {
  for (const each of CASES) {
    const { nextSteps, forceDelete } = (await chainIn(each)).diagnosis;
    const position = nextSteps.findIndex(({ command }) => command?.includes('--force'));
    t.equal(position, forceDelete === 'safe' ? nextSteps.length - 1 : -1, each.id);
    t.not(position, 0, `${each.id} has a repair`);
  }
});

t.test('a pod on a dead node says when its eviction comes', async (t) => {
  const evidenceWith = async (tolerations) => {
    const alive = variant('incident-statefulset', ({ Pod }) => {
      delete Pod.metadata.deletionTimestamp;
      Pod.spec.tolerations = tolerations;
    });
    return (await chainIn(alive)).diagnosis.evidence.map(({ text }) => text).join();
  };
  t.match(
    await evidenceWith([{ key: 'node.kubernetes.io/unreachable', operator: 'Exists', tolerationSeconds: 3000 }]),
    'evicted in 5m',
  );
  t.match(await evidenceWith([{ operator: 'Exists' }]), 'never be evicted');
});

t.test('the start of a deletion is recovered from a deadline that overflowed', async (t) => {
  const began = Date.parse('2026-06-01T11:50:00Z');
  const wrapped = Number((10n ** 19n - 2n ** 64n) / 1_000_000n);
  const metadata = { deletionGracePeriodSeconds: 1e10, deletionTimestamp: new Date(began + wrapped).toISOString() };
  t.same(deletionOf({ metadata }, began + 600_000), { began, deadline: Number.POSITIVE_INFINITY, overflowed: true });
});

t.test("a failed kill is read for its meaning, in each runtime's words", async (t) => {
  const sandbox = (text) =>
    `failed to "KillPodSandbox" for "uid" with KillPodSandboxError: ${JSON.stringify(`rpc error: code = Unknown desc = ${text}`)}`;
  const network = sandbox(
    'failed to destroy network for sandbox "ab": plugin type="calico" failed (delete): i/o timeout',
  );
  const wordings = {
    network: [
      network,
      sandbox('failed to remove network namespace for sandbox "ab": device or resource busy'),
      sandbox('network teardown failed for pod sandbox k8s_a_b_c_0(ab): plugin type="calico" failed (delete)'),
      sandbox('failed to check network namespace closed: no such file'),
      sandbox(
        'failed to destroy network for pod sandbox k8s_a_b_c_0(ab): error removing pod b_a from CNI network "multus": [b/a]: connection refused',
      ),
      sandbox('NetworkPlugin kubenet failed to teardown pod "a_b" network: exit status 2'),
      'Error syncing pod, skipping: failed to "TeardownNetwork" for "a_b" with TeardownNetworkError: "Failed to teardown network for pod \\"u\\" using network plugins \\"cni\\""',
      `[${network}\n, ${network}]`,
    ],
    container: [
      `[failed to "KillContainer" for "app" with KillContainerError: "timeout", ${network}]`,
      sandbox('failed to stop container "9a": an error occurs during waiting for container "9a" to be killed'),
      sandbox(
        'failed to stop container for pod sandbox ab: failed to get container stopped status: 10s timeout reached',
      ),
      sandbox('stop containers in parallel: context deadline exceeded'),
    ],
    sandbox: [
      sandbox('failed to stop sandbox container "ab" in "SANDBOX_READY" state: context deadline exceeded'),
      sandbox('failed to stop infra container for pod sandbox ab: device or resource busy'),
      sandbox('[networkPlugin cni failed to teardown pod "a_b" network: x, operation timeout]'),
      sandbox('context deadline exceeded'),
      `[${network}, ${sandbox('context deadline exceeded')}]`,
      'something that no runtime has said before',
    ],
    status: ['error determining status: rpc error: code = Unavailable desc = connection error'],
  };
  for (const [blame, messages] of Object.entries(wordings)) {
    for (const message of messages) t.equal(blameIn(`error killing pod: ${message}`), blame, message.slice(-70));
  }
});
