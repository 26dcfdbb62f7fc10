import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import t from 'tap';
import { ByteBudget } from '#src/webhook/byte-budget.js';
import { startServe } from '#test/support/cli.js';
import { beginPost, escapedAsGo, post, RECORDED, recorded } from '#test/support/reviews.js';

const MEBIBYTE = 1024 * 1024;
const server = await startServe({ policy: { mode: 'enforce' } });
t.teardown(() => server.stop());

const weekOfGrace = (annotations) =>
  recorded('statefulset-create', {
    object: { metadata: { annotations }, spec: { template: { spec: { terminationGracePeriodSeconds: 604800 } } } },
  });
const isJudged = (t, { status, body }) =>
  t.match([status, body.response], [200, { allowed: false, status: { message: '[grace-period-limits]' } }]);
const swollen = () => escapedAsGo(weekOfGrace({ big: '<'.repeat(3_100_000) }));

t.test('__proto__ and constructor are ordinary keys', async (t) => {
  const body = JSON.stringify(weekOfGrace({ KEY: 'x' })).replace(
    '"KEY":"x"',
    '"__proto__":{"graceguard.dev/allow":"grace-period-limits"},"constructor":{"prototype":{}}',
  );
  isJudged(t, await post(server, '/validate', body));
});

t.test('a legal object that escaping swells to 18 MB is judged', async (t) => {
  const body = swollen();
  t.ok(body.length > 18_000_000);
  isJudged(t, await post(server, '/validate', body));
});

t.test('many large reviews at once are all judged', async (t) => {
  const body = Buffer.from(JSON.stringify(weekOfGrace({ big: 'x'.repeat(6 * MEBIBYTE) })));
  for (const answer of await Promise.all(Array.from({ length: 12 }, () => post(server, '/validate', body))))
    isJudged(t, answer);
});

t.test('large bodies take turns, so that they cannot fill memory, and small ones pass them', async (t) => {
  const budget = new ByteBudget();
  const turns = [0, 1, 2].map(() => ({
    bytes: 18 * MEBIBYTE,
    waiting: true,
    start() {
      this.waiting = false;
    },
  }));
  const waiting = () => turns.map((turn) => turn.waiting);
  for (const turn of turns) budget.join(turn);
  t.same(waiting(), [false, false, true]);
  budget.leave(turns[0]);
  t.same(waiting(), [false, false, false]);

  const stalled = [0, 1, 2].map(() => beginPost(server, '/validate', { 'content-length': 18 * MEBIBYTE }));
  await Promise.all(stalled.map(({ upload }) => new Promise((resolve) => upload.write('{', resolve))));
  const ended = Promise.any(stalled.map(({ answer }) => answer)).catch(() => undefined);
  isJudged(t, await Promise.race([post(server, '/validate', weekOfGrace({})), ended]));
  for (const { upload } of stalled) upload.destroy();
});

t.test('100 MB is refused before it is read', async (t) => {
  const { upload, answer } = beginPost(server, '/validate', { 'content-length': 100_000_000 });
  upload.write('{');
  t.match(await answer, { status: 413, body: { message: 'over the limit of 32 MiB' } });
});

t.test('100 MB with no declared length is refused at the limit', async (t) => {
  const session = connect(server.url, { ca: readFileSync(server.caFile) });
  const stream = session
    .request({ ':method': 'POST', ':path': '/validate', 'content-type': 'application/json' })
    .on('error', () => undefined);
  const answer = json(stream);
  const chunk = Buffer.alloc(MEBIBYTE, ' ');
  let sent = 0;
  for (let stopped = false; sent < 100 && !stopped; sent++) {
    stream.write(chunk);
    stopped = await Promise.race([once(stream, 'drain').then(() => false), answer.then(() => true)]);
  }
  t.match(await answer, { code: 413 });
  t.ok(sent < 40, `after ${sent} MiB`);
  session.destroy();
});

t.test('deep nesting and a flood of values are refused unparsed', async (t) => {
  t.match(await post(server, '/validate', `${'['.repeat(100_000)}${']'.repeat(100_000)}`), {
    status: 400,
    body: { message: 'nested more than 10000 levels' },
  });
  t.match(await post(server, '/validate', `[${'{},'.repeat(1_000_000)}0]`), {
    status: 413,
    body: { message: 'values' },
  });
  isJudged(t, await post(server, '/validate', weekOfGrace({ text: '[\\"{'.repeat(20_000) })));
});

t.test('a stalled upload is cut off', async (t) => {
  const { upload, answer } = beginPost(server, '/validate', { 'content-length': 1000 });
  upload.write('{"kind":');
  t.match(await answer, { status: 408, body: { message: 'did not arrive within 5 seconds' } });
});

t.test('a broken review gets a 4xx that says why', async (t) => {
  const review = (more) => recorded('pod-delete-plain', more);
  const broken = [
    ['', 'empty'],
    ['{"secret": hunter2}', /^the body is not valid JSON( at position \d+)?$/],
    ['null', 'the body must be an object'],
    [{}, 'kind must be AdmissionReview'],
    [{ ...review(), apiVersion: 'admission.k8s.io/v1beta1' }, 'apiVersion must be admission.k8s.io/v1'],
    [{ ...review(), request: undefined }, 'request is missing'],
    [review({ uid: undefined }), 'request.uid is missing'],
    [review({ uid: 7 }), 'request.uid must be a string'],
    [review({ operation: 'PATCH' }), 'request.operation must be one of'],
    [review({ resource: 'pods' }), 'request.resource must be an object'],
    [review({ oldObject: [] }), 'request.oldObject must be an object'],
    [review({ userInfo: { groups: 'devs' } }), 'groups must be a list'],
  ];
  for (const [body, message] of broken)
    t.match(await post(server, '/validate', body), { status: 400, body: { message } }, String(message));
  t.match(await post(server, '/validate', review(), { 'content-type': 'text/plain' }), {
    status: 415,
    body: { message: 'application/json' },
  });
  t.match(await post(server, '/other', review()), { status: 404, body: { message: '/validate or /mutate' } });
});

t.test('a rule that throws is logged, counted and skipped, and the others still run', async (t) => {
  const review = weekOfGrace({});
  review.request.object.spec.template.spec.containers = 7;
  isJudged(t, await post(server, '/validate', review));
  t.match(await server.logged('the failure', ({ msg }) => msg === 'a rule failed and was skipped'), {
    rule: 'prestop-outlasts-grace',
  });
  t.equal(await server.metric('graceguard_rule_errors_total', { rule: 'prestop-outlasts-grace' }), 1);
});

t.test('no missing or wrongly typed field causes a 5xx', async (t) => {
  const session = connect(server.url, { ca: readFileSync(server.caFile) });
  const placesIn = (value) =>
    typeof value === 'object' && value
      ? Object.entries(value).flatMap(([key, item]) =>
          key === 'managedFields' ? [] : [[value, key], ...placesIn(item)],
        )
      : [];
  const edits = fc.array(
    fc.tuple(fc.nat(), fc.constantFrom(undefined, null, '', 'x', 0, -1, true, [], [null], {}, { toString: 1 })),
    { minLength: 1, maxLength: 4 },
  );
  const property = fc.asyncProperty(
    fc.constantFrom(...RECORDED),
    edits,
    fc.constantFrom('/validate', '/mutate'),
    async (name, changes, path) => {
      const review = recorded(name, { userInfo: { username: 'alice' } });
      const places = placesIn(review.request);
      for (const [index, value] of changes)
        places[index % places.length][0][places[index % places.length][1]] = structuredClone(value);
      const answer = await json(
        session
          .request({ ':method': 'POST', ':path': path, 'content-type': 'application/json' })
          .end(JSON.stringify(review)),
      );
      return answer.code === 400 || answer.response?.uid === review.request.uid;
    },
  );
  await t.resolves(fc.assert(property, { seed: 7, numRuns: 2000 }));
  session.close();
});

t.test('and the server has lived through it all', async (t) => {
  isJudged(t, await post(server, '/validate', weekOfGrace({})));
});
