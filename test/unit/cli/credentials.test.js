// Credentials are planted in all that graceguard reads, and sought in all that it writes.
import fc from 'fast-check';
import t from 'tap';
import { redact } from '#src/cluster/dump/redact.js';
import { takeDump } from '#src/commands/dump/dump.js';
import { KINDS, readObject, typeOfRaw } from '#src/kube/kinds.js';
import { readFixture } from '#test/support/cases.js';
import { graceguard, startServe } from '#test/support/cli.js';
import { FORMS, leaksIn, planter, secretOf } from '#test/support/credentials.js';
import { fileOf, folderOf } from '#test/support/files.js';
import { pod, workload } from '#test/support/objects.js';
import { planted, shapeOf } from '#test/support/planting.js';
import { post, RECORDED } from '#test/support/reviews.js';
import { explainEverything, SAVED_CLUSTERS } from '#test/support/saved-clusters.js';

const SEED = 21;
const isProse = (field) => /^(message|note|command|errors|detail)$/.test(field);

/** A planted `phase` or `type` changes the diagnosis, so the rounds run from prose alone to every field. */
function rounds(seed) {
  const dice = fc.sample(fc.nat(99), { seed, numRuns: 997 });
  let thrown = 0;
  return [0, 5, 25, 100].map((percent) => (field) => isProse(field) || dice[thrown++ % dice.length] < percent);
}

t.test('no text field of any kind keeps a credential', async (t) => {
  const types = [
    ...Object.entries(KINDS).map(([kind, { apiVersion }]) => ({ apiVersion, kind })),
    { apiVersion: 'example.com/v1', kind: 'Widget' },
  ];
  const credential = planter(SEED);
  for (const type of types) {
    const raw = planted(type, shapeOf(type), { credential, grows: true });
    const read = readObject(typeOfRaw(raw), raw);
    t.ok(leaksIn(JSON.stringify(raw)).length > 0, `${type.kind} is planted`);
    // A hook's command is read for its sleep, and is never printed.
    t.same(leaksIn(JSON.stringify(read, (key, value) => (key === 'command' ? undefined : value))), [], 'as read');
    t.same(leaksIn(JSON.stringify(redact(read))), [], 'in a dump');
  }
});

t.test('no diagnosis or dump of a saved cluster has a planted credential', async (t) => {
  let quoted = 0;
  for (const [index, { id, list }] of SAVED_CLUSTERS.entries()) {
    const [credential, leaks] = [planter(SEED + index), []];
    for (const chooses of rounds(SEED + index)) {
      const items = list.items.map((item) => planted(item, shapeOf(item), { credential, chooses }));
      const { chains, ...live } = await explainEverything({ ...list, items });
      const answer = JSON.stringify(chains);
      if (answer.includes('***')) quoted++;
      leaks.push(...leaksIn(answer), ...leaksIn(JSON.stringify(await takeDump([], undefined, live))));
    }
    t.same(leaks, [], id);
  }
  t.ok(quoted > SAVED_CLUSTERS.length, `${quoted} answers quote a planted field`);
});

t.test('a label is matched as it is, and masked in a dump', async (t) => {
  const labels = { app: FORMS.GitHub(secretOf(1)) };
  const live = await explainEverything({
    capturedAt: '2026-06-01T12:00:00Z',
    items: [pod('a', 'b', { metadata: { labels } })],
  });
  t.same((await live.view.get('Pod', 'b', 'a')).value.metadata.labels, labels);
  const { items } = await takeDump([], undefined, live);
  t.same(items.find(({ kind }) => kind === 'Pod').metadata.labels, { app: '***' });
});

t.test('neither the webhook nor check repeats a credential from a request', async (t) => {
  const credential = planter(SEED);
  const plant = (object, chooses) => object && planted(object, shapeOf(object), { credential, chooses });
  const reviews = RECORDED.flatMap((name) =>
    rounds(SEED).map((chooses) => {
      const { request, ...envelope } = readFixture(`reviews/${name}.json`);
      const [object, oldObject] = [request.object, request.oldObject].map((each) => plant(each, chooses));
      return { ...envelope, request: { ...request, object, oldObject } };
    }),
  );
  const server = await startServe({ args: ['--log-level=debug'] });
  t.teardown(() => server.stop());
  const answers = [];
  for (const review of reviews) answers.push(await post(server, '/validate', review));
  t.same(new Set(answers.map(({ status }) => status)), new Set([200]));
  await server.logged('a decision', ({ msg }) => msg === 'decision');
  await server.stop('SIGTERM');
  t.same(leaksIn(JSON.stringify([answers, server.logs, server.stderr])), []);

  const annotations = { 'graceguard.dev/hold': credential(), 'graceguard.dev/allow': credential() };
  const held = workload('StatefulSet', { namespace: 'shop', name: 'db' }, { metadata: { annotations } });
  const folder = folderOf({ 'held.json': JSON.stringify(plant(held, isProse)), 'a.json': JSON.stringify(reviews[0]) });
  for (const format of ['text', 'json', 'sarif', 'github']) {
    const { output } = await graceguard(['check', folder, '-o', format]);
    t.match(output, '***', format);
    t.same(leaksIn(output), []);
  }
});

t.test('an error does not repeat a credential from a file or a flag', async (t) => {
  const time = FORMS.URL(secretOf(1));
  const file = fileOf(JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { deletionTimestamp: time } }));
  for (const args of [
    ['why', '-f', file],
    ['why', '--server', `ftp://me:${secretOf(2)}@127.0.0.1`],
  ]) {
    const { code, output } = await graceguard(args, { env: { GRACEGUARD_DEBUG: '1' } });
    t.equal(code, 2);
    t.same(leaksIn(output), []);
  }
});
