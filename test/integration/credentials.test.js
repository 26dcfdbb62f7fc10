// On a real API server: planted credentials stay out of every output, and printed commands reach the chosen cluster.
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import t from 'tap';
import { userConfig } from '#src/cluster/kubeconfig/kubeconfig.js';
import { findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { atPrompt, NO_TERMINAL } from '#test/lab/operations.js';
import { stage } from '#test/lab/stage.js';
import { eagerPolicy, eventAbout, finishedPod, terminatingPod } from '#test/lab/watchdog.js';
import { graceguard } from '#test/support/cli.js';
import { FORMS, leaksIn, planter, secretOf } from '#test/support/credentials.js';
import { fileOf } from '#test/support/files.js';
import { claim, workload } from '#test/support/objects.js';
import { astray, commandsIn } from '#test/support/printed-commands.js';
import { run, scratch } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

t.test('credentials and contexts', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  const { admin } = lab;

  /** The current context leads nowhere, so only a command with `--context lab` reaches the cluster. */
  function twoContexts() {
    const file = lab.kubeconfig('alice');
    const config = JSON.parse(readFileSync(file, 'utf8'));
    config.clusters.push({ name: 'other', cluster: { ...config.clusters[0].cluster, server: `${lab.url}/other` } });
    config.contexts.push({ name: 'other', context: { cluster: 'other', user: 'lab' } });
    writeFileSync(file, JSON.stringify({ ...config, 'current-context': 'other' }));
    return file;
  }

  await t.test('no output, dump, Event, log line or notification has a planted credential', async (t) => {
    const { proxy, receiver, watchdog } = await stage(t, lab);
    const credential = planter(21);
    const annotations = { 'graceguard.dev/hold': credential(), note: credential() };
    const pod = await terminatingPod(lab, { name: 'db', node: 'worker' }, { metadata: { annotations } });
    await admin.create({
      kind: 'Event',
      metadata: { namespace: 'default', name: 'kill' },
      involvedObject: { kind: 'Pod', namespace: 'default', name: 'db', uid: pod.metadata.uid },
      type: 'Warning',
      reason: 'FailedKillPod',
      message: `error killing pod: ${credential()} ${credential()}`,
      lastTimestamp: pod.metadata.deletionTimestamp,
      source: { component: 'kubelet', host: 'worker' },
    });
    const { make } = await defineKind(lab, 'Widget', 'example.com');
    const conditions = Object.values(FORMS).map((form, index) => {
      const text = form(secretOf(index));
      return { type: `Ready${index}`, status: 'False', reason: text, message: text };
    });
    const widget = make('default', 'w', { status: { conditions, lastError: credential() } });
    await admin.delete(await admin.create(widget));

    const dog = await watchdog({ policy: eagerPolicy(), args: ['--log-level=debug'] });
    await eventAbout(lab, pod.metadata.uid, 'StuckTerminating');
    await until('a notification', () => receiver.messages.length > 0);
    const outputOf = async (line) =>
      (await graceguard([...line.split(' '), '--kubeconfig', proxy.kubeconfig()])).output;
    for (const line of ['why db', 'why widget/w -o json', 'dump', 'audit -o json', 'resolve db --dry-run']) {
      const output = await outputOf(line);
      t.match(output, '***', `${line} quotes a planted field`);
      t.same(leaksIn(output), []);
    }
    for (const line of ['teardown widget/w --dry-run', 'resolve widget/w --finalizer example.com/cleanup --dry-run'])
      t.same(leaksIn(await outputOf(line)), [], line);

    const message = `upstream said ${FORMS.Authorization(secretOf(1))}`;
    proxy.refuse(({ path }) => /\/(nodes|events)\b/.test(path), 500, { message });
    for (const line of ['why db', 'why node/worker', 'dump db']) {
      const output = await outputOf(line);
      t.match(output, 'upstream said', `${line} quotes the server's error`);
      t.same(leaksIn(output), []);
    }
    await dog.logged("the server's error", (line) => JSON.stringify(line).includes('upstream said'));
    const ours = (await admin.list('Event')).filter(({ source }) => source.component === 'graceguard');
    t.same(leaksIn(JSON.stringify([ours, dog.logs, dog.stderr, receiver.attempts])), []);
  });

  await t.test('every printed command carries the context, and none the token', async (t) => {
    await stage(t, lab);
    const chosen = { context: 'lab', kubeconfig: twoContexts() };
    const flags = ['--context=lab', '--kubeconfig', chosen.kubeconfig, '--token', lab.token('alice')];
    await terminatingPod(lab, { name: 'lost', node: 'gone' });
    await admin.create(claim('default', 'data'));
    const annotations = { 'meta.helm.sh/release-name': 'db', 'graceguard.dev/allow': 'unsafe-force-delete' };
    await admin.create(workload('StatefulSet', { namespace: 'default', name: 'db' }, { metadata: { annotations } }));
    for (const line of [
      'why lost',
      'why widget/w -o json',
      'audit',
      'teardown statefulset/db pvc/data --dry-run',
      'teardown statefulset/db --dry-run -o json',
      'resolve lost --dry-run',
    ]) {
      const { output } = await graceguard([...line.split(' '), ...flags]);
      t.ok(commandsIn(output).length > 0, `${line} prints commands`);
      t.same(astray(commandsIn(output), chosen), []);
      t.notMatch(output, lab.token('alice'));
    }
  });

  await t.test('a pasted delete reaches that cluster, and takes only the object named --all', async (t) => {
    const role = (name) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name } });
    for (const name of ['--all', 'bystander'])
      await admin.create({ ...role(name), metadata: { name, namespace: 'default' } });
    const args = ['teardown', '-f', fileOf(JSON.stringify(role('--all'))), '--dry-run'];
    const { stdout } = await graceguard([...args, '--context=lab', '--kubeconfig', twoContexts()]);
    const command = commandsIn(stdout).find((each) => each.includes(' delete '));
    const env = { PATH: [dirname(findProgram('kubectl')), process.env.PATH].join(delimiter), HOME: scratch() };
    t.match(await run('sh', ['-c', command], { env }), { code: 0 });
    t.same(
      (await admin.list('Role', 'default')).map(({ metadata }) => metadata.name),
      ['bystander'],
    );
  });

  await t.test('a prompt names the cluster', { skip: NO_TERMINAL }, async (t) => {
    await stage(t, lab);
    await finishedPod(lab, { name: 'job', node: 'worker' });
    for (const args of [
      ['resolve', 'job'],
      ['teardown', 'role/bystander'],
    ]) {
      const { output } = await atPrompt(lab, [...args, '--context=lab'], { kubeconfig: twoContexts(), answer: 'n' });
      t.match(/^.*\[y\/N\]/m.exec(output)?.[0], `context lab (${lab.url})`, args[0]);
    }
  });

  await t.test('a run stays on its cluster when the kubeconfig changes', async (t) => {
    const kubeconfig = twoContexts();
    const edit = (from, to) => writeFileSync(kubeconfig, readFileSync(kubeconfig, 'utf8').replace(from, to));
    const load = userConfig({ kubeconfig });
    await load();
    edit('"current-context":"other"', '"current-context":"lab"');
    t.match(await load(), { context: 'other', cluster: { server: `${lab.url}/other` } });
    edit(`${lab.url}/other`, `${lab.url}/third`);
    await t.rejects(load(), /server changed/);
  });
});
