import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { pollFiles } from '#src/files/poll.js';
import { PolicyStore } from '#src/policy/store.js';
import { fileOf, folderOf, POLICY_HEAD } from '#test/support/files.js';
import { until } from '#test/support/wait.js';

const inMode = (mode) => `${POLICY_HEAD}mode: ${mode}\n`;

async function open(policy) {
  const logs = [];
  const log = (fields, msg) => logs.push({ ...fields, msg });
  const store = await PolicyStore.open({ policy }, { info: log, warn: log, error: log });
  return { store, logs, reaches: (mode) => until(mode, () => store.current.base.mode === mode) };
}

t.test('a bad policy stops start-up', (t) => t.rejects(open(fileOf(inMode('loud'))), /:3: mode: must be/));

t.test('a half-written, bad or missing file leaves the last good policy in force', async (t) => {
  const file = fileOf(inMode('enforce'));
  const { store, logs, reaches } = await open(file);
  const faults = {
    'the file is empty': () => writeFileSync(file, ''),
    'needs the key "kind"': () => writeFileSync(file, POLICY_HEAD.split('\n')[0]),
    'looks truncated': () => writeFileSync(file, `${inMode('audit')}overrides: [{match: {namespaces: [a`),
    'no such file': () => rmSync(file),
  };
  for (const [cause, spoil] of Object.entries(faults)) {
    spoil();
    await until(cause, () => store.rejection?.includes(cause));
    t.equal(store.current.base.mode, 'enforce', cause);
  }
  writeFileSync(file, `${inMode('audit')}overrides: [{match: {}, expires: 2020-01-01}]\n`);
  await reaches('audit');
  t.equal(store.rejection, undefined, 'a good one is then taken');
  t.same(store.reloads, { accepted: 1, rejected: 4 }, 'and each fault was counted once');
  t.match(logs.at(-1), { msg: 'an override has expired', expires: '2020-01-01' });
});

t.test("a ConfigMap's symlink swap is picked up, by folder and by file", async (t) => {
  const overrides = 'overrides: [{match: {}}]\n';
  const folder = folderOf({ '..1/policy.yaml': inMode('audit'), '..2/policy.yaml': inMode('enforce') + overrides });
  symlinkSync('..1', join(folder, '..data'));
  symlinkSync('..data/policy.yaml', join(folder, 'policy.yaml'));
  const opened = [await open(folder), await open(join(folder, 'policy.yaml'))];
  symlinkSync('..2', join(folder, '..data_tmp'));
  renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
  rmSync(join(folder, '..1'), { recursive: true });
  for (const { store, reaches } of opened) {
    await reaches('enforce');
    t.equal(store.current.file.overrides.length, 1, 'its hidden copy is not read as well');
    t.same(store.reloads, { accepted: 1, rejected: 0 });
  }
  folderOf({ 'z.yaml': inMode('warn') }, folder);
  await t.resolves(opened[0].reaches('warn'), 'a file that is added to the folder is read too');
});

t.test('content that is still changing is not taken', async (t) => {
  const [reads, taken] = [['a', 'ab', 'abc'], []];
  const read = () => reads.shift() ?? 'abc';
  t.teardown(pollFiles({ initial: '', read, onChange: (text) => taken.push(text), onError: t.error }));
  await until('a change', () => taken.length > 0);
  t.same(taken, ['abc']);
});
