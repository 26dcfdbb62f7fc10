// The lead that `why` follows where the plain reading of a status would mislead.
import { createHash } from 'node:crypto';
import t from 'tap';
import { containerStatus, merged, ownedBy } from '#test/support/objects.js';
import {
  ago,
  CLAIM,
  dbPod,
  EXITED,
  finished,
  LIVE,
  lease,
  node,
  object,
  running,
  terminating,
  volume,
  WEB_POD,
  WEB_SET,
} from '../rules/world.js';
import { CORDONED, daemonPod, unschedulable, warning, why } from './placing.js';
import { ready } from './waits.js';

const DRIVER = 'smb.csi.k8s.io';
const SHARE = [CLAIM, volume({ csi: { driver: DRIVER } })];
const ENDED = terminating(dbPod(0, { status: EXITED }));
const plugin = (root = '/var/lib/kubelet') =>
  daemonPod('disks', { volumes: [root, `${root}/plugins/${DRIVER}`].map((path) => ({ hostPath: { path } })) });
const budget = (app, status) =>
  object('PodDisruptionBudget', app, {
    spec: { selector: { matchLabels: { app } }, maxUnavailable: 1 },
    status: { disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 2, ...status },
  });
const drain = (items, more = {}) => why(node(merged(CORDONED, more)), [lease(5), ...items]);

t.test('a PDB keeps its last counts when it can no longer compute them', async (t) => {
  const job = finished(running('report', { metadata: { labels: { app: 'web' }, ...ownedBy('Job', 'report') } }));
  const rows = [
    ['SyncFailed', 'Narrow the PDB'],
    [undefined, 'Narrow the PDB'],
    ['InsufficientPods', 'the missing pods'],
  ];
  for (const [reason, first] of rows) {
    const pdb = budget('web', { conditions: reason ? [{ type: 'DisruptionAllowed', status: 'False', reason }] : [] });
    const event = warning(pdb, 'CalculateExpectedPodCountFailed', 'jobs.batch has no scale subresource');
    t.match(await drain([WEB_SET, ready(WEB_POD), job, pdb, event]), { first }, String(reason));
  }
});

t.test("a vendor's note leads if the missing pod was evicted from the same node", async (t) => {
  const osd = (name, spec = {}) => running(name, { metadata: { labels: { app: 'rook-ceph-osd' } }, spec });
  const rows = [
    ['worker-3', 'ceph osd df'],
    ['worker-4', /^(?!.*ceph osd df) {2}1\./],
  ];
  for (const [host, first] of rows) {
    const down = unschedulable(
      osd('osd-0', { nodeSelector: { 'kubernetes.io/hostname': host } }),
      '1 node(s) were unschedulable',
    );
    t.match(await drain([ready(osd('osd-1')), down, budget('rook-ceph-osd')]), { first, text: 'ceph osd df' }, host);
  }
});

t.test('a PDB with one pod on each node is short while another node is drained', async (t) => {
  const role = { labels: { 'node-role.kubernetes.io/control-plane': '' } };
  const guard = ready(running('guard-worker-3', { metadata: { labels: { app: 'guard' } } }));
  const rows = [
    ['cordoned', { ...CORDONED, metadata: { ...role, name: 'other' } }, 'kubectl uncordon other'],
    ['not cordoned', { metadata: { ...role, name: 'other' } }, 'use the operator to move'],
    ['of another role', { ...CORDONED, metadata: { name: 'other' } }, 'use the operator to move'],
  ];
  for (const [title, other, first] of rows)
    t.match(
      await drain([guard, budget('guard', { expectedPods: 1 }), node(other)], { metadata: role }),
      { first },
      title,
    );
});

t.test('an old failed teardown picks the repair, and proves nothing', async (t) => {
  const old = merged(terminating(dbPod(0)), { metadata: { deletionTimestamp: ago(3000) } });
  const message = 'failed to destroy network for sandbox "a": network "multus-net" gave a bad result';
  const rows = [
    ['since the deletion', { lastTimestamp: ago(2000) }, 'Upgrade the network plugin (multus)'],
    ['before it', { lastTimestamp: ago(9000) }, 'containers still run'],
    ['from another writer', { lastTimestamp: ago(2000), source: { component: 'someone' } }, 'containers still run'],
  ];
  for (const [title, more, first] of rows) {
    const answer = await why(old, [...LIVE, daemonPod('multus'), merged(warning(old, 'FailedKillPod', message), more)]);
    t.match(answer, { cause: 'kubelet-silent', forceDelete: 'unsafe', first }, title);
  }
});

t.test("after a reboot, the driver's log is searched for the handle of an inline volume", async (t) => {
  const pod = merged(ENDED, {
    metadata: { deletionTimestamp: ago(3000) },
    spec: { volumes: [{ name: 'sync', csi: { driver: DRIVER } }] },
  });
  const host = node({ status: { nodeInfo: { bootID: 'boot-2' } } });
  const reboot = merged(warning(host, 'Rebooted', 'boot id: boot-2'), { metadata: { namespace: 'default' } });
  const handle = `csi-${createHash('sha256').update('uid-of-db-0sync').digest('hex')}`;
  const rows = [
    [`open /run/agent/${handle}.json: no such file or directory`, 'can unmount without the file'],
    [undefined, 'containers still run', 'Running'],
    [undefined, 'Read the log of the node plugin'],
  ];
  for (const [text, first, phase = 'Failed'] of rows) {
    const answer = await why(merged(pod, { status: { phase } }), [host, lease(5), reboot, plugin()], {
      'disks-x1': text,
    });
    t.match(
      answer,
      { cause: 'node-rebooted', first, asked: [{ aliases: ['uid-of-db-0', handle, `${handle}.json`] }] },
      first,
    );
  }
});

t.test("a plugin that does not mount the kubelet's folder", async (t) => {
  const rows = [
    ['/data/kubelet', '/var/lib/kubelet', 'to /data/kubelet.'],
    ['/data/kubelet', '/data/kubelet', 'empty tmpfs'],
    ['/var/lib/kubelet', '/var/lib/kubelet', 'empty tmpfs'],
  ];
  for (const [root, mounted, first] of rows) {
    const logs = { 'disks-x1': `unmount skipped, not mounted: ${root}/pods/uid-of-db-0/volumes/csi/pv-1/mount` };
    t.match(await why(ENDED, [...LIVE, ...SHARE, plugin(mounted)], logs), { first }, `${root} and ${mounted}`);
  }
});

t.test('a pod whose containers have all ended leads with its mounts', async (t) => {
  const volumes = [
    { name: 'data', persistentVolumeClaim: { claimName: CLAIM.metadata.name } },
    { name: 'conf', configMap: {} },
  ];
  const withSubPath = (pod, name) =>
    merged(pod, { spec: { volumes, containers: [{ name: 'app', volumeMounts: [{ name, subPath: 'a' }] }] } });
  const rows = [
    ['a subPath on a share', withSubPath(ENDED, 'data'), SHARE, 'volume-subpaths'],
    ['the same, in a terminal phase', withSubPath(terminating(finished(dbPod(0))), 'data'), SHARE, 'volume-subpaths'],
    ['a subPath beside a share', withSubPath(ENDED, 'conf'), SHARE, 'restore the storage'],
    ['a disk', withSubPath(ENDED, 'data'), [CLAIM, volume({ csi: { driver: 'ebs.csi.aws.com' } })], 'what it has left'],
  ];
  for (const [title, pod, storage, first] of rows)
    t.match(await why(pod, [...LIVE, ...storage]), { first, summary: 'unmount a volume' }, title);
});

t.test('an older kubelet waits for a sidecar that never started', async (t) => {
  const rows = [
    ['v1.29.5', { waiting: { reason: 'PodInitializing' } }, 'Sidecar tunnel never started'],
    ['v1.31.0', { waiting: { reason: 'PodInitializing' } }, 'waiting for sidecar proxy'],
    ['v1.29.5', { terminated: { exitCode: 0 } }, 'waiting for sidecar proxy'],
  ];
  for (const [kubeletVersion, state, summary] of rows) {
    const pod = running('importer', {
      metadata: { deletionTimestamp: ago(-120), deletionGracePeriodSeconds: 600 },
      spec: { initContainers: ['proxy', 'tunnel'].map((name) => ({ name, restartPolicy: 'Always' })) },
    });
    const status = {
      phase: 'Pending',
      initContainerStatuses: [containerStatus('proxy', { running: {} }), { name: 'tunnel', state }],
    };
    const host = node({ status: { nodeInfo: { kubeletVersion } } });
    t.match(await why({ ...pod, status }, [host, lease(5)]), { summary }, `${kubeletVersion} ${Object.keys(state)}`);
  }
});
