// The files of `npm run release`, used as someone would who has only those.
import { createHash } from 'node:crypto';
import { lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { VERSION } from '#src/cli/version.js';
import { CONTROL_PLANE, findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { terminatingPod } from '#test/lab/watchdog.js';
import { ROOT, writePolicy } from '#test/support/cli.js';
import { FakeMachine } from '#test/support/fake-machine.js';
import { fileOf } from '#test/support/files.js';
import { workload } from '#test/support/objects.js';
import { run, scratch } from '#test/support/process.js';

const IMAGE = 'registry.example.com/graceguard';
const DOWNLOADS = 'https://example.com/download';
const ARCH = process.arch.replace('x64', 'amd64');
const ARCHIVE = `kubectl-graceguard-${VERSION}-linux-${ARCH}.tar.gz`;
const POD_UID = '11111111-2222-4333-8444-555555555555';
const skip = process.platform === 'linux' ? missing([...CONTROL_PLANE, 'helm']) : 'needs Linux';

const release = (...args) => run(process.execPath, [join(ROOT, 'scripts/release/release.js'), ...args]);

t.test('a release', { skip }, async (t) => {
  const [out, cwd] = [scratch(), scratch()];
  const built = await release('--out', out, '--image', IMAGE, '--url', DOWNLOADS);
  if (!t.match(built, { code: 0, stderr: /^$/ })) return;
  const read = (name) => readFileSync(join(out, name), 'utf8');
  const sumOf = (name) =>
    createHash('sha256')
      .update(readFileSync(join(out, name)))
      .digest('hex');

  await t.test('SHA256SUMS covers every other file, and krew.yaml matches the archive', async (t) => {
    const names = ['.cdx.json', '.tgz', '.yaml'].map((ending) => `graceguard-${VERSION}${ending}`);
    names.push(`graceguard-chart-${VERSION}.tgz`, 'krew.yaml', ARCHIVE);
    t.same(readdirSync(out).sort(), ['SHA256SUMS', ...names]);
    t.equal(read('SHA256SUMS'), names.map((name) => `${sumOf(name)}  ${name}\n`).join(''));
    const { spec } = parse(read('krew.yaml'));
    const selector = { matchLabels: { os: 'linux', arch: ARCH } };
    t.equal(spec.version, `v${VERSION}`);
    t.same(spec.platforms, [
      { selector, uri: `${DOWNLOADS}/${ARCHIVE}`, sha256: sumOf(ARCHIVE), bin: 'kubectl-graceguard' },
    ]);
  });

  await t.test('a folder that has files is left alone', async (t) => {
    t.match(await release('--out', out), { code: 1, stderr: /is not empty/ });
  });

  await t.test('the chart and the manifests name the image', async (t) => {
    const { stdout } = await run(findProgram('helm'), [
      'template',
      join(out, `graceguard-chart-${VERSION}.tgz`),
      '--kube-version=1.34.0',
    ]);
    for (const text of [stdout, read(`graceguard-${VERSION}.yaml`)])
      t.same(new Set(text.match(/(?<= image: "?)[^"\s]+/g)), new Set([`${IMAGE}:${VERSION}`]));
  });

  await t.test('the SBOM has what is bundled, and no tool', async (t) => {
    const names = JSON.parse(read(`graceguard-${VERSION}.cdx.json`)).components.map(({ name }) => name);
    const among = (wanted) => wanted.filter((name) => names.includes(name));
    const bundled = ['node', 'yaml', 'fastify', 'find-my-way', '@kubernetes/client-node'];
    t.same(among(bundled), bundled);
    t.same(among(['typescript', 'esbuild', 'tap', 'mermaid', 'openid-client']), []);
  });

  await t.test('the npm package installs offline to under 10 MB, and runs', async (t) => {
    const prefix = scratch();
    const flags = ['--global', '--offline', '--no-audit', '--prefix', prefix, '--cache', scratch()];
    t.match(await run('npm', ['install', ...flags, join(out, `graceguard-${VERSION}.tgz`)], { cwd }), { code: 0 });
    const sizes = readdirSync(prefix, { recursive: true }).map((file) => lstatSync(join(prefix, file)).size);
    t.ok(sizes.reduce((sum, size) => sum + size) < 10_000_000);
    const dump = join(ROOT, 'test/fixtures/stuck/incident-statefulset.json');
    t.match(await run(join(prefix, 'bin/graceguard'), ['why', '-f', dump], { cwd }), { stdout: /node-unreachable/ });
  });

  await t.test('the archive is a kubectl plugin, on a PATH that has no Node', async (t) => {
    const bin = join(cwd, 'bin');
    mkdirSync(bin);
    await run('tar', ['xzf', join(out, ARCHIVE), '-C', bin]);
    t.match(readFileSync(join(bin, 'LICENSES.txt'), 'utf8'), /==== yaml .*==== node \d/s);
    symlinkSync(findProgram('kubectl'), join(bin, 'kubectl'));
    const lab = await Lab.start({ controllers: false });
    t.teardown(() => lab.stop());
    (await FakeNode.create(lab, 'worker')).silence();
    await terminatingPod(lab, { name: 'db', node: 'worker' });
    await lab.admin.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'default', name: 'old' } });
    const env = {
      PATH: bin,
      HOME: cwd,
      KUBECONFIG: lab.kubeconfig(),
      NODE_OPTIONS: '--require=./missing --no-such-flag',
    };
    const kubectl = (...args) => run(join(bin, 'kubectl'), args, { cwd, env });
    const answers = async (args, stdout) =>
      t.match(await kubectl('graceguard', ...args), { stdout, stderr: /^$/ }, args[0]);

    await answers(['why', 'db'], /Force delete: /);
    await answers(['impact', 'configmap/old', '-o', 'json'], /"name": "old"/);
    t.match(await kubectl('graceguard', 'teardown', 'configmap/old', '--yes'), { code: 0 });
    t.match(await kubectl('get', 'configmap/old'), { stderr: /NotFound/ });

    const manifest = fileOf(
      JSON.stringify(workload('Deployment', { name: 'web', spec: { terminationGracePeriodSeconds: 604800 } })),
    );
    await answers(['check', manifest], /\[grace-period-limits\]/);
    const resourceRules = [
      { apiGroups: ['apps'], apiVersions: ['*'], operations: ['CREATE'], resources: ['deployments'] },
    ];
    const validations = [{ expression: "!object.metadata.name.matches('^w.b$')", message: 'Choose another name.' }];
    const policy = writePolicy({ customRules: [{ id: 'no-web', matchConstraints: { resourceRules }, validations }] });
    await answers(['check', manifest, '--policy', policy], /\[no-web\].*Choose another name/);

    const machine = new FakeMachine();
    machine.pod(POD_UID, { app: [{}] });
    await answers(['inspect', '--root', machine.root, '--node=worker'], new RegExp(`${POD_UID}: running`));
    t.match(await kubectl('__complete', 'graceguard', 'why', 'd'), { stdout: /^db\n:4\n/ }, 'completion');
  });
});
