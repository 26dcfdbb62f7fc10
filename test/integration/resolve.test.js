import { once } from 'node:events';
import t from 'tap';
import { PERMISSIONS } from '#src/kube/rbac.js';
import { csiVolume } from '#test/lab/attacher.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { eachFault } from '#test/lab/faults.js';
import { atPrompt, NO_TERMINAL } from '#test/lab/operations.js';
import { stage } from '#test/lab/stage.js';
import { eventAbout, exists, finishedPod, gone, terminatingPod } from '#test/lab/watchdog.js';
import { graceguard, MAIN, writePolicy } from '#test/support/cli.js';
import { claim, ownedBy, pod, usingClaim } from '#test/support/objects.js';
import { start } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const STATEFUL = { metadata: ownedBy('StatefulSet', 'db') };

t.test('resolve on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  const resolve = (args, kubeconfig = lab.kubeconfig('alice')) =>
    graceguard(['resolve', '--kubeconfig', kubeconfig, ...args]);

  /** Runs it on a terminal, and answers its question once `meanwhile` is done. */
  const converse = (name, meanwhile, answer = 'y') => atPrompt(lab, ['resolve', name], { meanwhile, answer });

  /** A stopped pod that is the last user of a PVC, whose disk goes with it. The PVC is not deleted yet. */
  async function userOfDisk(name, spec = usingClaim(name)) {
    const claimName = spec.volumes[0].ephemeral ? `${name}-data` : name;
    const claimRef = { namespace: 'default', name: claimName };
    const volume = await lab.admin.create(csiVolume(name, { persistentVolumeReclaimPolicy: 'Delete', claimRef }));
    const stuck = await finishedPod(lab, { name, node: 'worker' }, { spec });
    const owner = { apiVersion: 'v1', kind: 'Pod', name, uid: stuck.metadata.uid, controller: true };
    const metadata = { ownerReferences: spec.volumes[0].ephemeral ? [owner] : [] };
    const pvc = await lab.admin.create(claim('default', claimName, { metadata, spec: { volumeName: name } }));
    return { stuck, pvc, volume };
  }

  await t.test('removes a pod that is proven stopped, only when told to', async (t) => {
    const { proxy } = await stage(t, lab);
    const stuck = await finishedPod(lab, { name: 'job', node: 'worker' });
    t.match(await resolve(['job']), { code: 2, stdout: /Force delete: SAFE/, stderr: /no terminal.*--yes/ });
    t.match(await resolve(['pod/job', '--dry-run'], proxy.kubeconfig()), { code: 0, stdout: /would be removed/ });
    t.match(await resolve(['job', '--yes', '--mode=audit'], proxy.kubeconfig()), {
      code: 0,
      stdout: /would be removed/,
    });
    const writes = proxy.requests.filter(({ method }) => method !== 'GET');
    t.same(
      writes.map(({ body, query }) => [body.dryRun, query]),
      [[['All'], { dryRun: 'All' }]],
      'the one write is a dry run, said in its body, and in its URL for the audit log',
    );
    t.ok(await exists(lab, stuck));
    t.match(await resolve(['job', '--yes']), { code: 0, stdout: /pod default\/job was removed/ });
    t.notOk(await exists(lab, stuck));
    t.match(
      (await eventAbout(lab, stuck.metadata.uid, 'StuckPodRemoved')).message,
      /graceguard resolve removed.*every container exit/,
    );
  });

  await t.test('says why not, with exit code 1', async (t) => {
    const { nodes } = await stage(t, lab, ['worker', 'silent']);
    await nodes[1].silence();
    const cases = [
      [
        await terminatingPod(lab, { name: 'db-0', node: 'silent' }, STATEFUL),
        /out-of-service.*not removed \(unsafe\)/s,
      ],
      [
        await finishedPod(
          lab,
          { name: 'held', node: 'worker' },
          { metadata: { annotations: { 'graceguard.dev/hold': 'Kept for forensics.' } } },
        ),
        /\(held\).*forensics\.(?!\.)/,
      ],
      [
        await finishedPod(lab, { name: 'kept', node: 'worker' }, { metadata: { finalizers: ['example.com/backup'] } }),
        /\(useless\).*example.com\/backup/,
      ],
      [await lab.admin.create(pod('default', 'unscheduled')), /\(not-terminating\)/],
    ];
    for (const [each, stdout] of cases) {
      t.match(await resolve([each.metadata.name, '--yes']), { code: 1, stdout });
      t.equal(
        (await lab.admin.find('Pod', each.metadata.name, 'default')).metadata.resourceVersion,
        each.metadata.resourceVersion,
      );
    }
  });

  await t.test('in a mass outage a person may act on proof, and on nothing less', async (t) => {
    const { nodes } = await stage(t, lab, ['fenced', 'silent']);
    await Promise.all([nodes[0].silence(), nodes[0].fence(), nodes[1].silence()]);
    await terminatingPod(lab, { name: 'db-0', node: 'fenced' }, STATEFUL);
    await terminatingPod(lab, { name: 'web', node: 'silent' });
    const flags = ['--yes', '--policy', writePolicy({ watchdog: { resolve: { replaceablePods: true } } })];
    t.match(await resolve(['web', ...flags]), { code: 1, stdout: /\(mass-outage\)/ });
    t.match(await resolve(['db-0', ...flags]), { code: 0 });
    await nodes[0].revive();
    t.match(await resolve(['web', ...flags]), { code: 0, stdout: /replaceablePods/ });
  });

  await t.test('a node that comes back while the gate reads the rest is noticed', async (t) => {
    const { nodes, proxy } = await stage(t, lab);
    await Promise.all([nodes[0].silence(), nodes[0].fence()]);
    const stuck = await terminatingPod(lab, { name: 'db-0', node: 'worker' }, STATEFUL);
    const answered = (suffix) => proxy.requests.filter(({ path, status }) => status && path.endsWith(suffix)).length;
    const revived = proxy.before(
      ({ path }) => path.endsWith('/events') && answered('/pods/db-0') === 3,
      async () => {
        await until('the node to have been read as dead', () => answered('/worker') >= 6);
        await nodes[0].revive();
      },
    );
    const [result] = await Promise.all([resolve(['db-0', '--yes'], proxy.kubeconfig()), revived]);
    t.match(result, { code: 1, stdout: /SAFE.*not removed \(unsafe\)/s });
    t.ok(await exists(lab, stuck));
  });

  await t.test('asks on a terminal, and looks again after the answer', { skip: NO_TERMINAL }, async (t) => {
    const { nodes } = await stage(t, lab);
    await Promise.all([nodes[0].silence(), nodes[0].fence()]);
    const stuck = await terminatingPod(lab, { name: 'db-0', node: 'worker' }, STATEFUL);
    t.match(await converse('db-0', undefined, ''), { code: 1, output: /last renewed its lease.*was not removed\./s });
    t.match(await converse('db-0', () => nodes[0].revive()), {
      code: 1,
      output: /not removed \(unsafe\)/,
    });
    t.ok(await exists(lab, stuck));
    await nodes[0].silence();
    const replace = async () => {
      await lab.admin.delete(stuck, { gracePeriodSeconds: 0 });
      await terminatingPod(lab, { name: 'db-0', node: 'worker' }, STATEFUL);
    };
    t.match(await converse('db-0', replace), { code: 1, output: /Another pod has taken its name/ });
    t.match(await converse('db-0', undefined, 'yes'), { code: 0, output: /was removed/ });
  });

  await t.test('a deleted Node is looked at twice, and a Lease that comes back stops the removal', async (t) => {
    const { nodes } = await stage(t, lab, ['worker', 'twitching']);
    await Promise.all(nodes.map((node) => node.silence()));
    const pods = await Promise.all(
      nodes.map(({ name }) => terminatingPod(lab, { name: `db-${name}`, node: name }, STATEFUL)),
    );
    for (const node of nodes) await lab.admin.delete(node.object);
    const runs = pods.map(({ metadata }) => {
      const child = start(process.execPath, [
        MAIN,
        'resolve',
        metadata.name,
        '--yes',
        '--kubeconfig',
        lab.kubeconfig('alice'),
      ]);
      return { waiting: once(child.stderr, 'data'), code: once(child, 'close').then(([code]) => code) };
    });
    for (const { waiting } of runs) t.match(String(await waiting), /must still be gone.*in 40s/);
    t.ok(await exists(lab, pods[0]), 'nothing goes at first sight');
    const renewTime = new Date(Date.now() + 30_000).toISOString().replace('Z', '000Z');
    await lab.admin.patch(nodes[1].lease, { spec: { renewTime } });
    t.same(await Promise.all(runs.map(({ code }) => code)), [0, 1]);
    t.same(await Promise.all(pods.map(async (each) => Boolean(await exists(lab, each)))), [false, true]);
  });

  await t.test('a disk that goes with the pod must be named, and -o json lists it', async (t) => {
    const { proxy } = await stage(t, lab);
    const { stuck, pvc } = await userOfDisk('named');
    if (!NO_TERMINAL)
      t.match(await converse('named', () => lab.admin.delete(pvc)), { code: 1, output: /\(plan-changed\)/ });
    await lab.admin.delete(pvc);
    const asJson = async (args, kubeconfig) => {
      const { code, stdout } = await resolve(['named', '--yes', '-o', 'json', ...args], kubeconfig);
      return { code, ...JSON.parse(stdout) };
    };
    t.match(await resolve(['named', '--yes']), { code: 1, stdout: /--destroy pvc\/named.*patch pv named/s });
    t.match(await asJson([]), {
      code: 1,
      result: 'refused',
      reasons: [{ code: 'claims-not-named', command: /Retain/ }],
      impact: { disks: [{ persistentVolume: 'named', handle: 'named' }] },
      diagnoses: [{ name: 'named', forceDelete: 'safe' }],
    });
    proxy.refuse(({ path }) => path.includes('/persistentvolumeclaims'), 403);
    t.match(await asJson([], proxy.kubeconfig()), { code: 1, reasons: [{ code: 'cannot-see' }] });
    t.match(await asJson(['--destroy', 'pvc/named', '--dry-run']), { code: 0, result: 'dry-run' });
    t.ok(await exists(lab, stuck));
    t.match(await asJson(['--destroy', 'pvc/named']), {
      code: 0,
      operation: 'resolve',
      user: 'alice',
      result: 'done',
      steps: [{ state: 'done', written: [{ uid: stuck.metadata.uid }] }],
    });
  });

  await t.test(
    "with its own RBAC, the watchdog reports such a pod and leaves it, but not an ephemeral volume's",
    async (t) => {
      const { watchdog, proxy, nodes } = await stage(t, lab);
      await Promise.all([nodes[0].silence(), nodes[0].fence()]);
      const rules = [...PERMISSIONS.watchdog, ...PERMISSIONS.removal].map(({ group, resource, verbs }) => ({
        apiGroups: [group],
        resources: [resource],
        verbs,
      }));
      await lab.grant('bob', rules).then((binding) => t.teardown(() => lab.admin.delete(binding)));
      const kept = await userOfDisk('watched');
      await lab.admin.delete(kept.pvc);
      const ephemeral = { volumeClaimTemplate: { spec: claim().spec } };
      const scratch = await userOfDisk('scratch', { volumes: [{ name: 'data', ephemeral }] });
      const dog = await watchdog({ kubeconfig: proxy.kubeconfig('bob') });
      const line = await dog.said('not removed', { name: 'watched' });
      t.equal(line.reason, 'claims-not-named', line.detail);
      t.match(line.detail, /patch pv watched.*resolve watched --destroy pvc\/watched/);
      t.ok(await eventAbout(lab, kept.stuck.metadata.uid, 'StuckTerminating'));
      await gone(lab, scratch.stuck);
      t.ok(await exists(lab, kept.stuck));
      await lab.admin.patch(kept.volume, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
      await gone(lab, kept.stuck);
    },
  );

  await t.test(
    'whichever request fails, an unnamed disk stays, and the answer is the same or names the gap',
    async (t) => {
      await stage(t, lab);
      const { stuck, pvc } = await userOfDisk('faults');
      await lab.admin.delete(pvc);
      const only = ({ path }) => /pods|persistentvolume|nodes|leases|events|default$|^\/apis$|^\/api\/v1$/.test(path);
      for await (const { label, result } of eachFault(lab, ['resolve', 'faults', '-y', '-ojson'], {
        sample: 8,
        only,
      })) {
        const warns = result.json?.impact.disks.length === 1;
        const isNamed = /forbidden|leader changed|Timeout|no answer|in time/.test(result.output);
        const isBlind = isNamed && (result.code === 2 || result.json.impact.gaps.some(({ hidesDisk }) => hidesDisk));
        t.ok(result.code !== 0 && (warns || isBlind), label, result);
      }
      t.ok(await exists(lab, stuck));
    },
  );

  await t.test('bad input, and a missing right, get one line and exit code 2', async (t) => {
    await stage(t, lab);
    await finishedPod(lab, { name: 'job', node: 'worker' });
    await lab.grant('bob', [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }]);
    t.match(await resolve(['nobody', '--yes']), { code: 2, stderr: /^graceguard: .*nobody.*\n$/ });
    t.match(await resolve(['job', '--skip-cleanup']), { code: 2, stderr: /--skip-cleanup needs --finalizer/ });
    t.match(await resolve(['job', '--destroy', 'data']), { code: 2, stderr: /pvc\/NAME/ });
    t.match(await resolve(['statefulset/db']), { code: 2, stderr: /^graceguard: resolve removes only pods.*\n$/ });
    t.match(await resolve(['job', '--yes'], lab.kubeconfig('bob')), {
      code: 2,
      stderr: /^graceguard: .*cannot delete.*\n$/,
    });
  });
});
