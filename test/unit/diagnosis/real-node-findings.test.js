// What the real-node suite showed to be wrong, kept as tests on captures from a real node.

import t from 'tap';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { forecast } from '#src/walker/forecast.js';
import { chainIn, variant } from '#test/support/cases.js';
import { merged } from '#test/support/objects.js';
import { podDiagnosisIn } from './pod-diagnosis.js';

const stuckPodIn = (items) => items.find(({ metadata }) => metadata.name === 'stuck');
const secondsBefore = (time, seconds) => new Date(Date.parse(time) - seconds * 1000).toISOString();

t.test('a second delete does not hide that the kubelet began to stop the pod', async (t) => {
  const evidenceWith = async (killing) => {
    const deletedAgain = variant('prestop-hangs', ({ items, self }) => {
      // The API server dates the new deadline from the second delete, which is after the Killing Event.
      Object.assign(stuckPodIn(items).metadata, {
        deletionGracePeriodSeconds: 1,
        deletionTimestamp: secondsBefore(self.now, 2),
      });
      self.stuckAfter = '1s';
      Object.assign(
        items.find(({ reason, involvedObject }) => reason === 'Killing' && involvedObject.name === 'stuck'),
        killing,
      );
    });
    const { diagnosis } = await chainIn(deletedAgain);
    t.equal(diagnosis.cause, 'kubelet-silent');
    return diagnosis.evidence[0].text;
  };
  t.match(await evidenceWith({}), /^The kubelet began to stop the pod/);
  t.match(
    await evidenceWith({ message: 'Container app failed liveness probe, will be restarted' }),
    /^No Event shows/,
    'an earlier restart is not taken for it',
  );
});

t.test('pods that have hung for longer do not hide a failing teardown from the forecast', async (t) => {
  const { items, now } = variant('cni-teardown-fails', () => undefined);
  const failing = stuckPodIn(items);
  const neighbour = (name, deletionTimestamp, status) =>
    merged(failing, { metadata: { name, uid: name, deletionTimestamp }, status });
  const running = { containerStatuses: [{ name: failing.spec.containers[0].name, state: { running: {} } }] };
  const healthy = neighbour('healthy', undefined, running);

  for (const [what, status] of Object.entries({ 'a kill': running, 'an unmount': { phase: 'Succeeded' } })) {
    const contents = new DumpContents();
    const older = ['a', 'b', 'c'].map((name) => neighbour(name, secondsBefore(now, 3600), status));
    for (const item of [...items.filter(({ metadata }) => metadata.name !== 'forced'), ...older]) contents.add(item);
    const hangs = await forecast([healthy], { view: dumpView(contents, Date.parse(now)), diagnosis: {} });
    t.same(
      hangs.map(({ cause }) => cause),
      ['network-teardown'],
      `behind three that wait for ${what}`,
    );
  }
});

t.test('a pod whose sandbox still runs is not removed on the exits of its containers', async (t) => {
  const diagnosisWith = async (sandbox, { teardownFails }) => {
    const exited = variant('cni-teardown-fails', ({ items, drop }) => {
      stuckPodIn(items).status.conditions.find(({ type }) => type === 'PodReadyToStartContainers').status = sandbox;
      if (!teardownFails) drop('Event');
    });
    return podDiagnosisIn(exited);
  };
  const early = await diagnosisWith('True', { teardownFails: false });
  t.same([early.cause, early.forceDelete], ['kubelet-silent', 'safe']);
  t.match(early.doubt, /sandbox is still reported as running/);
  t.equal((await diagnosisWith('False', { teardownFails: false })).doubt, undefined, 'once it has stopped');
  t.equal(
    (await diagnosisWith('True', { teardownFails: true })).doubt,
    undefined,
    'nor where a runtime keeps it up because teardown fails',
  );
});
