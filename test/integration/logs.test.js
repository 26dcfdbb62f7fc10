import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { installLoggingOperator, reconcilerError } from '#test/lab/logging-operator.js';
import { graceguard, writePolicy } from '#test/support/cli.js';

const ERROR = 'AccessDenied: not authorized to perform: s3:DeleteBucket';
const SECRET = 'hunter2hunter2';

t.test("why reads a controller's log through a real API server", { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false, audit: true });
  const { admin } = lab;
  const [{ widgets, kubelet, leader }] = await Promise.all([installLoggingOperator(lab), lab.namespace('shop')]);
  t.teardown(() => Promise.all([kubelet.stop(), lab.stop()]));
  const widget = await admin.create(widgets.make('shop', 'blue'));
  await admin.delete(widget);
  const failure = reconcilerError(widget, `\x1b[31m${ERROR}, password=${SECRET}`);

  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const run = async (command, words, { as = 'alice', input } = {}) => {
    kubelet.requests.length = 0;
    const env = { KUBECONFIG: lab.kubeconfig(as) };
    return graceguard([command, 'widget/blue', '-n', 'shop', ...words], { env, input });
  };
  const why = (words = [], options = {}) => run('why', ['--policy', policy, ...words], options);
  const errorIn = async (words = [], options = {}) =>
    JSON.parse((await why([...words, '-o', 'json'], options)).stdout).diagnoses[0].error;
  const asked = () => kubelet.requests.map(({ pod, container, previous }) => [pod, container, previous]);

  await t.test("quotes the leader's latest error about the object, masked", async (t) => {
    const other = reconcilerError(widgets.make('shop', 'blue-2'), 'not this one');
    kubelet.set(leader, 'manager', [reconcilerError(widget, 'nor this one'), failure, other]);
    const { stdout, code } = await why();
    t.match(stdout, `${ERROR}, password=***`);
    t.notMatch(stdout, /hunter2|this one|\[31m/);
    t.equal(code, 1);
    t.same(asked(), [[leader.metadata.name, 'manager', false]]);
  });

  await t.test('--no-logs reads none', async (t) => {
    t.notMatch((await why(['--no-logs'])).stdout, ERROR);
    t.same(asked(), []);
  });

  await t.test('a dump has the class, and the text only with --logs', async (t) => {
    const [plain, quoting] = [await run('dump', []), await run('dump', ['--logs'])];
    t.notMatch(plain.stdout, /AccessDenied|DeleteBucket/);
    t.notMatch(quoting.stdout, SECRET);
    t.match(await errorIn(['-f', '-'], { input: plain.stdout }), { class: 'forbidden' });
    t.match(await errorIn(['-f', '-'], { input: quoting.stdout }), { class: 'forbidden', text: ERROR });
    await run('dump', ['--no-logs']);
    t.same(asked(), []);
  });

  await t.test('the newest lines of a huge log are found, though limitBytes drops them', async (t) => {
    kubelet.set(leader, 'manager', [...Array(2000).fill('x'.repeat(10_000)), failure]);
    t.match(await errorIn(), { text: ERROR });
    t.equal(asked().length, 2);
  });

  await t.test('a log that cannot be read costs one line, and not the answer', async (t) => {
    await lab.grant('bob', [{ apiGroups: ['*'], resources: ['widgets', 'pods', 'deployments'], verbs: ['*'] }]);
    const trouble = {
      forbidden: [[failure], 'bob'],
      'timed out after 8s': [(response) => response.write('and so on\n')],
      'its last line is over 12 MiB long': [['x'.repeat(13 * 2 ** 20)]],
      'disk on fire': [(response) => response.writeHead(500).end('disk on fire')],
    };
    for (const [reason, [log, as]] of Object.entries(trouble)) {
      kubelet.set(leader, 'manager', log);
      const { stdout, code } = await why([], { as });
      const lines = stdout.split('\n').filter((line) => line.includes('the log of pod/'));
      t.match(lines, { length: 1, 0: reason }, reason);
      t.match(stdout, 'widget-operator');
      t.equal(code, 1);
    }
  });

  await t.test('nor does it change the exit code of an object that is not stuck yet', async (t) => {
    const { stdout, code } = await run('why', ['--policy', writePolicy({ watchdog: { stuckAfter: '1h' } })]);
    t.match(stdout, 'the log of pod/');
    t.equal(code, 0);
  });

  await t.test('reads the previous instance after a crash', async (t) => {
    const { status } = await admin.find('Pod', leader.metadata.name, 'ops');
    const lastState = { terminated: { exitCode: 2, finishedAt: new Date().toISOString() } };
    const containerStatuses = status.containerStatuses.map((each) => ({ ...each, restartCount: 1, lastState }));
    await admin.setStatus(leader, { containerStatuses });
    kubelet.set(leader, 'manager', ['starting']);
    kubelet.set(leader, 'manager', ['working', 'panic: assignment to entry in nil map'], { previous: true });
    t.match(await errorIn(), { text: 'panic: assignment to entry in nil map' });
  });

  t.notOk(
    lab.auditLog().some(({ objectRef }) => objectRef?.subresource === 'proxy'),
    'nothing asks for nodes/proxy',
  );
});
