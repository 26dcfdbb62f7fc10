import pMap from 'p-map';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { eagerPolicy, startWatchdog } from '#test/lab/watchdog.js';
import { pod } from '#test/support/objects.js';
import { Fatal, until } from '#test/support/wait.js';

/** A fifth of the 2,000 pods that the chart is sized for, with under half of its heap. */
const PODS = 400;
const HEAP = { NODE_OPTIONS: '--max-old-space-size=140' };
const KIB = 1024;

const many = (amount, make) => Array.from({ length: amount }, (_, index) => make(index));

/** Each way of being large, in turn. Values differ between pods, or V8 could share them. */
const BULK = [
  (id) => ({ metadata: { annotations: { 'example.com/config': id.padEnd(250 * KIB, 'x') } } }),
  (id) => ({ metadata: { annotations: { 'graceguard.dev/risks': id.padEnd(250 * KIB, 'x') } } }),
  (id) => ({
    metadata: {
      annotations: { 'example.com/config': id.padEnd(200 * KIB, 'x') },
      labels: {
        quiet: 'yes',
        ...Object.fromEntries(many(300, (each) => [`l${each}`, `${id}-${each}`.padEnd(63, 'x')])),
      },
    },
  }),
  (id) => {
    const lifecycle = { preStop: { exec: { command: many(80, (each) => `${id}-${each}`.padEnd(3 * KIB, 'x')) } } };
    return { spec: { containers: [{ name: 'app', image: 'busybox:lab', lifecycle }] } };
  },
  (id) => ({ status: { message: id.padEnd(250 * KIB, 'x') } }),
];

t.test('large stuck pods, and a claim that makes it list them, fit in a small heap', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  await pMap(
    many(PODS, String),
    async (id) => {
      const { metadata = {}, spec, status } = BULK[id % BULK.length](id);
      const made = await lab.admin.create(
        pod('default', `big-${id}`, { metadata, spec: { nodeName: 'gone', ...spec } }),
      );
      if (status) await lab.admin.setStatus(made, status);
      await lab.admin.delete(made, { gracePeriodSeconds: 1 });
    },
    { concurrency: 8 },
  );
  const claim = await lab.admin.create({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { namespace: 'default', name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });
  await lab.admin.delete(claim);

  const overrides = [{ match: { objectSelector: { matchLabels: { quiet: 'yes' } } }, mode: 'audit' }];
  const policy = eagerPolicy({ resolve: { enabled: false } }, { overrides });
  const dog = await startWatchdog(lab, { policy, env: HEAP, args: ['--recheck=30s', '--lease-duration=60s'] });
  t.teardown(() => dog.stop());
  await until('every report', () => {
    if (dog.child.signalCode) throw new Fatal(/FATAL.*/.exec(dog.stderr)?.[0] ?? dog.child.signalCode);
    return dog.lines('stuck').length === PODS + 1;
  });
  t.equal(await dog.metric('graceguard_stuck_pods'), PODS);
  t.equal(dog.lines('stuck', { dryRun: true }).length, PODS / BULK.length, 'an override matches among many labels');
});
