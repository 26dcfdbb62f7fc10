// The error about Widget shop/db, as each kind of logger writes it.
import t from 'tap';
import { deleted, findIn, NOW } from '#test/support/logs.js';

const AT = '2027-03-10T11:58:00Z';
const json = JSON.stringify;
const GO_STACK = [
  'sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).reconcileHandler',
  '\t/go/pkg/mod/sigs.k8s.io/controller-runtime@v0.21.0/pkg/internal/controller/controller.go:353',
];
const SUBJECT = { controllerKind: 'Widget', Widget: { name: 'db', namespace: 'shop' }, namespace: 'shop', name: 'db' };

const FORMATS = {
  'zap JSON': [
    [json({ level: 'error', ts: AT, msg: 'Reconciler error', ...SUBJECT, error: 'bucket "b" is not empty' })],
    'bucket "b" is not empty',
  ],
  'zap JSON with seconds since the epoch, from operator-sdk': [
    [
      json({
        level: 'error',
        ts: 1804679880,
        msg: 'drop',
        'Request.Namespace': 'shop',
        'Request.Name': 'db',
        err: 'no',
      }),
    ],
    'drop: no',
  ],
  'zap console with a stack trace': [
    [`${AT}\tERROR\tReconciler error\t${json({ ...SUBJECT, error: 'quota' }, null, 0)}`, ...GO_STACK],
    'quota',
  ],
  'zap console with a logger, and an old request key': [
    [`1.80467988e+09\tERROR\tcontrollers.Widget\tcleanup\t{"request": "shop/db", "error": "quota"}`],
    'cleanup: quota',
  ],
  knative: [
    [
      json({
        severity: 'ERROR',
        timestamp: AT,
        message: 'Reconcile error',
        'knative.dev/kind': 'example.com.Widget',
        'knative.dev/key': 'shop/db',
        error: 'topic is locked',
      }),
    ],
    'topic is locked',
  ],
  'klog text': [
    ['E0310 11:58:00.000000       1 sync.go:12] error syncing "shop/db": quota'],
    'error syncing "shop/db": quota',
  ],
  'klog structured, at info level': [
    ['I0310 11:58:00.000000       1 sync.go:12] "Retrying" widget="shop/db" err="say \\"please\\""'],
    'Retrying: say "please"',
  ],
  'klog with a value of several lines': [
    ['E0310 11:58:00.000000       1 sync.go:12] "Cleanup" err=<', '\tfirst', '\tsecond', ' > widget="shop/db"'],
    'Cleanup: first second',
  ],
  klogr: [
    ['E0310 11:58:00.000000       1 sync.go:12] widgets "msg"="re-queuing" "error"="quota" "key"="shop/db"'],
    're-queuing: quota',
  ],
  'klog JSON': [
    [json({ ts: 1804679880000.0, msg: 'Cleanup', widget: { name: 'db', namespace: 'shop' }, err: 'quota' })],
    'Cleanup: quota',
  ],
  'logrus text': [
    [`time="${AT}" level=error msg="Cleanup" error="quota: \\"a\\"" name=db namespace=shop`],
    'Cleanup: quota: "a"',
  ],
  'logrus JSON, at info level': [
    [json({ 'app-namespace': 'shop', widget: 'db', level: 'info', msg: 'Unable to delete: quota', time: AT })],
    'Unable to delete: quota',
  ],
  'slog text': [[`time=${AT} level=ERROR msg=cleanup key=shop/db err="no route"`], 'cleanup: no route'],
  "Go's standard logger": [['2027/03/10 11:58:00 failed to drop shop/db: quota'], 'failed to drop shop/db: quota'],
  'log4j with a chain of exceptions': [
    [
      '2027-03-10 11:58:00 ERROR AbstractOperator:285 - Reconciliation #7(timer) Widget(shop/db): Deletion failed',
      'io.example.ReconcileException: gave up',
      '\tat io.example.Operator.delete(Operator.java:10)',
      'Caused by: java.io.IOException: middle',
      '\t... 3 more',
      'Caused by: java.net.UnknownHostException: broker',
    ],
    'Deletion failed: io.example.ReconcileException: gave up: Caused by: java.net.UnknownHostException: broker',
  ],
  'Node.js with a cause': [
    [
      `${AT} ERROR cannot drop shop/db`,
      'TypeError: fetch failed',
      '    at node:internal/deps/undici/undici:13502:13 {',
      '  [cause]: Error: connect ENETUNREACH 10.0.0.1:443',
      '      at internalConnect (node:net:1098:16) {',
      '    errno: -101,',
      '  }',
      '}',
    ],
    'cannot drop shop/db: TypeError: fetch failed: [cause]: Error: connect ENETUNREACH 10.0.0.1:443',
  ],
  'Java with a cause of any name': [
    [
      `${AT} ERROR cannot drop shop/db`,
      'io.example.ReconcileException: gave up',
      'Caused by: io.example.Refusal: busy',
    ],
    'cannot drop shop/db: io.example.ReconcileException: gave up: Caused by: io.example.Refusal: busy',
  ],
  'log4j in colour': [
    [
      '\x1b[33m2027-03-10 11:58:00,000\x1b[m \x1b[36mo.a.Ops\x1b[m \x1b[31m[ERROR][\x1b[1mshop/db\x1b[m] jobs still run\x1b[m',
    ],
    'jobs still run',
  ],
  'kopf with a traceback': [
    [
      "[2027-03-10 11:58:00,000] kopf.objects         [ERROR   ] [shop/db] Handler 'delete' failed with an exception.",
      'Traceback (most recent call last):',
      '  File "/app/handlers.py", line 9, in delete',
      '    drop(name)',
      'psycopg2.OperationalError: connection refused',
    ],
    "Handler 'delete' failed with an exception.: psycopg2.OperationalError: connection refused",
  ],
  'kopf JSON': [
    [
      json({
        message: 'Handler failed',
        exc_info: 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 7',
        object: { kind: 'Widget', name: 'db', namespace: 'shop' },
        timestamp: '2027-03-10T12:58:00+01:00',
        severity: 'error',
      }),
    ],
    'Handler failed: KeyError: 7',
  ],
  'Rust tracing': [
    [
      `${AT}  WARN reconciling object{object.ref=Widget.v1.example.com/db.shop}: controller::widget: reconcile failed: Quota`,
    ],
    'reconcile failed: Quota',
  ],
  'Rust tracing JSON': [
    [
      json({
        timestamp: AT,
        level: 'ERROR',
        fields: { message: 'cleanup', error: 'Quota' },
        span: { name: 'reconcile', 'object.ref': 'Widget.v1.example.com/db.shop' },
      }),
    ],
    'cleanup: Quota',
  ],
  "Rook's capnslog": [['2027-03-10 11:58:00.000000 E | pool shop/db has images'], 'pool shop/db has images'],
  KubeVirt: [
    [json({ level: 'error', msg: 'Cleanup', name: 'db', namespace: 'shop', reason: 'quota', timestamp: AT })],
    'Cleanup: quota',
  ],
  'Elastic Common Schema': [
    [
      json({
        'log.level': 'error',
        '@timestamp': AT,
        message: 'Cleanup',
        namespace: 'shop',
        es_name: 'db',
        error: 'quota',
      }),
    ],
    'Cleanup: quota',
  ],
  Istio: [[`${AT}\terror\tcontrollers\tshop/db is over quota\tcontroller=widget`], 'shop/db is over quota'],
  'Spring Boot': [[`${AT} ERROR 1 --- [pool-1] c.e.Widgets   : shop/db is over quota`], 'shop/db is over quota'],
  'a panic that controller-runtime recovered from': [
    [json({ level: 'error', ts: AT, msg: 'Observed a panic', ...SUBJECT, panic: 'nil map' })],
    'Observed a panic: nil map',
  ],
  pino: [
    [json({ level: 50, time: 1804679880000, name: 'app', key: 'shop/db', err: { message: 'quota' }, msg: 'drop' })],
    'drop: quota',
  ],
  Ansible: [
    [
      '--------------------------- Ansible Task StdOut -------------------------------',
      '',
      ' TASK [Drop the database] ********************************',
      `fatal: [localhost]: FAILED! => ${json({ changed: false, msg: 'login refused' })}`,
      '',
      '-------------------------------------------------------------------------------',
      json({
        level: 'error',
        ts: AT,
        msg: '',
        name: 'db',
        namespace: 'shop',
        gvk: 'example.com/v1, Kind=Widget',
        error: '[playbook task failed]',
      }),
      json({ level: 'error', ts: AT, msg: 'Reconciler error', ...SUBJECT, error: 'event runner on failed' }),
    ],
    'login refused',
  ],
  'JSON inside JSON': [
    [
      json({
        level: 'error',
        ts: AT,
        msg: 'Cleanup',
        ...SUBJECT,
        error: `409: ${json({ message: 'volume "v" is\nin use' })}`,
      }),
    ],
    'Cleanup: 409: {"message":"volume "v" is in use"}',
  ],
};

const VARIANTS = {
  'as it is': (lines) => lines.join('\n'),
  "with the kubelet's times": (lines) => lines.map((line) => `2027-03-10T11:58:00.000000000Z ${line}\n`).join(''),
  'with CRLF and a BOM': (lines) => `\ufeff${lines.join('\r\n')}\r\n`,
  'in UTF-16': (lines) => Buffer.from(`\ufeff${lines.join('\r\n')}\r\n`, 'utf16le'),
};

for (const [format, [lines, text]] of Object.entries(FORMATS))
  t.test(format, async (t) => {
    for (const [variant, save] of Object.entries(VARIANTS)) {
      const { error } = await findIn(save(lines));
      t.same([error?.text, error?.at, error?.level, error?.about], [text, NOW - 120_000, 'error', 'object'], variant);
    }
    const others = [deleted('Widget', 'd'), deleted('Widget', 'db-2'), deleted('Widget', 'db', 'other')];
    for (const object of others)
      t.equal((await findIn(lines, { object })).error, undefined, `not ${json(object.metadata)}`);
  });

t.test('a name counts only where it names this object', async (t) => {
  const isAbout = async (message, object) =>
    Boolean((await findIn([`E0310 11:58:00.000000 1 a.go:1] ${message}`], { object })).error);
  const about = [
    'failed to sync shop/db.',
    'failed to delete widget db: quota',
    'widgets.example.com "db" is forbidden in shop',
    'failed: Widget(shop/db)',
    'cannot update /apis/example.com/v1/namespaces/shop/widgets/db/status',
    'failed to drop "db" in namespace "shop"',
    "[shop/db] failed to delete ResourceID{name='db-admin', namespace='shop'}",
    'failed to sync "db" of shop: no matches for batch/v1, Kind=Job',
    '"Failed" kind="Secret" name="db-admin" widget="shop/db"',
    'failed for the owner with UID 6f1c-77aa',
  ];
  const notAbout = [
    'failed to sync shop/db-2',
    'failed to sync shop/my-db',
    'failed to sync other/db',
    'failed to sync db/web',
    'failed to reach db.shop.svc',
    'failed to open the db',
    'failed to drop widget "db" in namespace "other"',
    'secrets "db" not found in shop',
    'gadgets.example.com "db" is forbidden in shop',
    'widgets "db" is forbidden: User "a" cannot patch resource "widgets" in the namespace "other"',
    '"Failed" controllerKind="Gadget" widget="shop/db"',
    '"Failed" namespace="shop" secret_name="db"',
    'failed: WidgetSet(shop/db)',
    '"Failed" pod="shop/db"',
    '"Failed" namespace="db"',
    '"Failed" controllerKind="Gadget" namespace="shop" name="db"',
    '"Failed" gadget={"name":"db","namespace":"shop"}',
    '"Failed" controllerKind="Widget" namespace="shop" name="web" err="widget db is not ready"',
  ];
  for (const message of about) t.ok(await isAbout(message, deleted()), message);
  for (const message of notAbout) t.notOk(await isAbout(message, deleted()), message);
  const shop = deleted('Namespace', 'shop', null);
  t.ok(await isAbout('"Failed" namespace="shop"', shop));
  t.notOk(await isAbout('"Failed" namespace="shop" name="db"', shop), 'a line about its content');
  t.ok(await isAbout('"Volume deletion failed" PV="pvc-7"', deleted('PersistentVolume', 'pvc-7', null)));
  const unique = 'pvc-0a1b2c3d-0000-4000-8000-0a1b2c3d4e5f';
  t.ok(await isAbout(`cannot destroy 'tank/${unique}'`, deleted('Widget', unique)), 'a unique name in a pool');
  t.ok(await isAbout('failed to stop "db-0_shop(x)"', deleted('Pod', 'db-0')), "the kubelet's spelling");
  t.notOk(await isAbout('failed to stop "db-0_other(x)"', deleted('Pod', 'db-0')));
});

t.test("a CSI driver's error follows the request that names the volume", async (t) => {
  const call = (volume, error) => [
    `I0310 11:58:00.000000 1 utils.go:106] GRPC request: {"volume_id":"${volume}"}`,
    `E0310 11:58:00.000000 1 utils.go:110] GRPC error: ${error}`,
  ];
  const { error } = await findIn([...call('rg#vol-1', 'busy'), ...call('rg#vol-12', 'gone')], {
    aliases: ['rg#vol-1'],
  });
  t.equal(error.text, 'GRPC error: busy');
});

t.test('an error that follows the line which begins to finalize the object, and names none', async (t) => {
  const errorAfter = async (text) =>
    (await findIn(['I0310 11:58:00.000000 1 a.go:1] finalizing shop/db', `E0310 11:58:00.000000 1 a.go:2] ${text}`]))
      .error?.text;
  t.equal(await errorAfter('unable to finalize: not empty'), 'unable to finalize: not empty');
  t.equal(await errorAfter('unable to finalize shop/web: not empty'), undefined);
});

t.test('an error that has only the ID of the call that names the volume', async (t) => {
  const errorIn = async (lines) => (await findIn(lines, { aliases: ['vol-1'] })).error?.text;
  const traced = (TraceId, level, msg) => json({ level, msg, TraceId });
  const calls = [traced('t-1', 'info', 'Delete vol-1'), traced('t-1', 'error', 'busy'), traced('t-2', 'error', 'gone')];
  t.equal(await errorIn(calls), 'busy');
  const numbered = ['REQ 0007: VolumeId=vol-1', 'REP 0007: rpc error: busy', 'REP 0008: rpc error: gone'];
  t.equal(
    await errorIn(numbered.map((text) => `level=debug msg="Delete: ${text}"`)),
    'Delete: REP 0007: rpc error: busy',
  );
});

t.test("a klog line from December is read in January as last year's", async (t) => {
  const { error } = await findIn(['E1231 23:59:00.000000 1 a.go:1] failed to sync shop/db'], { since: 0 });
  t.equal(error.at, Date.parse('2026-12-31T23:59:00Z'));
});
