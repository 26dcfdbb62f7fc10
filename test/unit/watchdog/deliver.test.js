import t from 'tap';
import { deliver } from '#src/watchdog/notify/deliver.js';
import { clearedMessage } from '#src/watchdog/notify/message.js';
import { NO_PROXIES, REMOTE, startForwardProxy } from '#test/lab/forward-proxy.js';
import { startReceiver } from '#test/lab/watchdog.js';

const MESSAGE = clearedMessage({ subject: 'node/a', cluster: 'lab', openedAt: 0 });

function send(url, { format = 'json', timeout, message = MESSAGE } = {}) {
  process.env.TEST_NOTIFY_URL = url;
  return deliver({ urlFromEnv: 'TEST_NOTIFY_URL', format }, message, 0, timeout);
}

const receiver = await startReceiver();
t.teardown(() => receiver.stop());

t.test("Alertmanager's path is added once, after any prefix", async (t) => {
  const { origin } = new URL(receiver.url);
  for (const [path, wanted] of [
    ['', ''],
    ['/am/', '/am'],
    ['/am/api/v2/alerts', '/am'],
  ]) {
    await send(origin + path, { format: 'alertmanager' });
    t.equal(receiver.attempts.at(-1).url, `${wanted}/api/v2/alerts`);
  }
});

t.test('a user and password in the URL become basic authentication', async (t) => {
  t.equal(await send(receiver.url.replace('//', '//me:p%40ss@')), undefined);
  t.equal(receiver.attempts.at(-1).headers.authorization, `Basic ${btoa('me:p@ss')}`);
});

t.test('a long text is cut to what Slack shows as one message', async (t) => {
  await send(receiver.url, { format: 'slack', message: { ...MESSAGE, summary: '<'.repeat(5000) } });
  t.equal(receiver.messages.at(-1).text.length, 4000);
});

t.test('a proxy is used, and its failures show neither address', async (t) => {
  const proxy = await startForwardProxy(t);
  const url = receiver.url.replace('127.0.0.1', REMOTE);
  const under = (env, target, options) => {
    Object.assign(process.env, NO_PROXIES, env);
    return send(target, options);
  };
  t.teardown(() => Object.assign(process.env, NO_PROXIES));
  t.same([await under({ HTTP_PROXY: proxy.url }, url), proxy.seen.splice(0)], [undefined, [new URL(url).host]]);
  t.same([await under({ HTTP_PROXY: proxy.url, NO_PROXY: REMOTE }, url), proxy.seen], [undefined, []]);
  const [env, secure] = [{ HTTPS_PROXY: proxy.url }, url.replace('http', 'https')];
  proxy.password = 'wanted';
  t.same(await under(env, secure), {
    error: 'cannot reach the receiver through the proxy: the proxy answered 403',
    final: false,
  });
  proxy.silent = true;
  t.same(await under(env, secure, { timeout: 50 }), { error: 'the receiver did not answer in time', final: false });
});

t.test('every Alertmanager is told, and one that listens is enough', async (t) => {
  const other = await startReceiver();
  t.teardown(() => other.stop());
  const before = receiver.messages.length;
  const toBoth = (between) => send(other.url + between + receiver.url, { format: 'alertmanager' });
  t.equal(await toBoth(','), undefined);
  other.answer = (response) => response.writeHead(503).end();
  t.equal(await toBoth('\n'), undefined);
  t.same([other.attempts.length, receiver.messages.length - before], [2, 2]);
  t.match(await send(`${other.url} ${other.url}`, { format: 'alertmanager' }), { error: /503/, final: false });
});

t.test('each failure says whether to try again, and none shows the URL', async (t) => {
  const answering = (answer, options) => {
    receiver.answer = answer;
    return send(receiver.url, options);
  };
  const before = receiver.attempts.length;
  const failures = [
    [
      await answering((response) => response.writeHead(307, { location: receiver.url }).end()),
      { error: /307/, final: true },
    ],
    [
      await answering((response) => response.writeHead(429, { 'retry-after': '7' }).end()),
      { final: false, retryAfter: 7000 },
    ],
    [await answering((response) => response.destroy()), { error: /ECONNRESET/, final: false }],
  ];
  t.equal(receiver.attempts.length - before, 3, 'the redirect was not followed');
  failures.push(
    [await answering(() => undefined, { timeout: 50 }), { error: /in time/, final: false }],
    [await send('s3cret path'), { error: /TEST_NOTIFY_URL is not an http/, final: true }],
    [await send('ftp://127.0.0.1/s3cret'), { final: true }],
    [await send(''), { error: /TEST_NOTIFY_URL is not set/, final: true }],
  );
  for (const [failure, wanted] of failures) t.match(failure, wanted);
  t.notMatch(JSON.stringify(failures), /s3cret|127\.0\.0\.1/);
});
