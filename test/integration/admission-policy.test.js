// The exported policies beside the webhook: two real API servers get the same requests.
import t from 'tap';
import { CEL_CHECKS } from '#src/admission/export/export.js';
import { applyExport, WITH_MUTATING_POLICIES } from '#test/lab/admission-policies.js';
import { findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { startWebhook } from '#test/lab/webhook.js';
import { merged, pod, podSpec, usingClaim } from '#test/support/objects.js';
import { run } from '#test/support/process.js';
import { until } from '#test/support/wait.js';
import { TABLES } from '#test/unit/rules/engine.js';
import { replay } from '#test/unit/rules/replay.js';
import { creating, db, deleting, EVICTING, node, ROBOT, tainted, updating } from '#test/unit/rules/world.js';

const STRICTNESS = ['pass', 'warn', 'deny'];
const WEEK = { terminationGracePeriodSeconds: 604800 };
const [SCALE_FIRST, GRACE] = ['statefulset-scale-first', 'grace-period-limits'];

t.test('admission-policy', { skip: missing() }, async (t) => {
  const labs = await Promise.all(
    [WITH_MUTATING_POLICIES, []].map((apiServerFlags) =>
      Lab.start({ controllers: false, audit: true, apiServerFlags }),
    ),
  );
  const [alone, served] = labs;
  const server = await startWebhook(served, { policy: {} });
  t.teardown(() => Promise.all([server, ...labs].map((each) => each.stop())));
  for (const lab of labs) {
    await lab.grant('system:kube-controller-manager', 'cluster-admin');
    await Promise.all([
      lab.namespace('shop', { tier: 'gold' }),
      lab.namespace('preview-1'),
      defineKind(lab, 'Worker', 'example.com'),
      defineKind(lab, 'Rollout', 'argoproj.io'),
    ]);
  }
  let inForce;
  async function use(policy, options) {
    if (JSON.stringify(policy) === inForce) return;
    inForce = JSON.stringify(policy);
    await Promise.all([applyExport(alone, policy, options), server.setPolicy(policy)]);
  }
  const both = (id, example) => Promise.all(labs.map((lab) => replay(lab, id, example)));

  await t.test("each rule's cases get the webhook's answer, or a milder one where that needs a lookup", async (t) => {
    // A Scale does not carry its workload, and no exported policy is sent one.
    const isSent = (triggers, { resource, subResource }) =>
      !subResource && (triggers?.some(({ resources }) => resources.includes(resource.resource)) ?? true);
    const examples = CEL_CHECKS.flatMap(({ rule: { id }, triggers }) =>
      TABLES.get(id)
        .cases.filter(({ request }) => isSent(triggers, request))
        .map((example) => ({
          id,
          example,
          policy: { mode: 'enforce', ...(example.options && { rules: { [id]: example.options } }), ...example.policy },
        })),
    ).sort((a, b) => JSON.stringify(a.policy).localeCompare(JSON.stringify(b.policy)));
    const seen = new Set();
    for (const { id, example, policy } of examples) {
      await use(policy);
      const [exported, webhook] = await both(id, example);
      const needsLookup = example.failing || example.options?.clamp;
      if (needsLookup)
        t.ok(
          STRICTNESS.indexOf(exported) <= STRICTNESS.indexOf(webhook),
          `${id}: ${example.name}: ${exported}, ${webhook}`,
        );
      else t.equal(exported, webhook, `${id}: ${example.name}`);
      seen.add(`${id} ${exported}`);
    }
    // The export of deletion-protection takes every kind, and protection.test.js tries it.
    for (const { rule } of CEL_CHECKS.filter(({ rule }) => rule.id !== 'deletion-protection'))
      t.ok(seen.has(`${rule.id} ${rule.action}`) && seen.has(`${rule.id} pass`), `${rule.id} fired, and passed`);
  });

  await t.test('modes, overrides, callers and break glass mean the same', async (t) => {
    const off = { rules: { [SCALE_FIRST]: { action: 'off' } } };
    await use({
      mode: 'enforce',
      automation: { users: ['terraform'], groups: ['ci-*'] },
      overrides: [
        { match: { namespaces: ['preview-*'] }, mode: 'warn' },
        {
          match: { namespaceSelector: { matchLabels: { tier: 'gold' } }, names: ['broker', 'a"b\\c.*'] },
          rules: { [GRACE]: { maxSeconds: 604800 } },
        },
        {
          match: {
            objectSelector: { matchExpressions: [{ key: 'team', operator: 'In', values: ['data'] }] },
            kinds: ['StatefulSet'],
          },
          ...off,
        },
        { match: { users: ['carol'] }, mode: 'audit' },
        {
          match: { names: ['vault'] },
          breakGlass: false,
          rules: { [SCALE_FIRST]: { action: 'deny', denyAutomation: true } },
        },
        { match: { names: ['ledger'] }, breakGlass: { requireReason: true } },
        { match: { names: ['lapsed'] }, expires: '2001-01-01', ...off },
        { match: { names: ['lent'] }, expires: '2999-01-01', ...off },
        { match: { namespaces: ['*'], kinds: ['Node'] }, mode: 'audit' },
      ],
    });
    const set = (metadata, spec) => db({ metadata }, spec);
    const allowed = (more, name = 'db') =>
      deleting(set({ name, annotations: { 'graceguard.dev/allow': `other, ${SCALE_FIRST}`, ...more } }));
    const planned = node({ metadata: { annotations: { 'graceguard.dev/reboot-planned': 'true' } } });
    // biome-ignore format: a table reads best with one row to a line
    const cases = [
      ['a person', 'deny', SCALE_FIRST, { request: deleting(db()) }],
      ['a service account', 'warn', SCALE_FIRST, { request: deleting(db()), user: ROBOT }],
      ["the policy's automation", 'warn', SCALE_FIRST, { request: deleting(db()), user: 'terraform' }],
      ['a group of it', 'warn', SCALE_FIRST, { request: deleting(db()), groups: ['ci-prod'] }],
      ['the control plane', 'pass', SCALE_FIRST, { request: deleting(db()), user: 'system:serviceaccount:kube-system:namespace-controller' }],
      ['a kubelet', 'pass', GRACE, { request: creating(pod('shop', 'web', { spec: WEEK })), user: 'system:node:worker-3' }],
      ['a namespace by pattern', 'warn', SCALE_FIRST, { request: deleting(set({ namespace: 'preview-1' })) }],
      ['an option, by namespace label and name', 'warn', GRACE, { request: creating(set({ name: 'broker' }, WEEK)) }],
      ['another name', 'deny', GRACE, { request: creating(set({}, WEEK)) }],
      ['a label', 'pass', SCALE_FIRST, { request: deleting(set({ labels: { team: 'data' } })) }],
      ['a later override', 'deny', SCALE_FIRST, { request: deleting(set({ name: 'vault', labels: { team: 'data' } })), user: ROBOT }],
      ['audit mode for one user', 'pass', SCALE_FIRST, { request: deleting(db()), user: 'carol' }],
      ['an expired override', 'deny', SCALE_FIRST, { request: deleting(set({ name: 'lapsed' })) }],
      ['one that has yet to expire', 'pass', SCALE_FIRST, { request: deleting(set({ name: 'lent' })) }],
      ['a node, which is in no namespace', 'deny', 'noexecute-before-reboot', { request: updating(planned, tainted(EVICTING)) }],
      ['the rule that yields to that one', 'pass', 'noexecute-taint', { request: updating(planned, tainted(EVICTING)), user: ROBOT }],
      ['break glass', 'pass', SCALE_FIRST, { request: allowed() }],
      ['break glass until a day', 'pass', SCALE_FIRST, { request: allowed({ 'graceguard.dev/allow-until': '2999-01-01' }) }],
      ['break glass until a time', 'pass', SCALE_FIRST, { request: allowed({ 'graceguard.dev/allow-until': '2999-01-01T00:00:00+02:00' }) }],
      ['break glass that has run out', 'deny', SCALE_FIRST, { request: allowed({ 'graceguard.dev/allow-until': '2001-01-01' }) }],
      ['break glass with an unreadable end', 'deny', SCALE_FIRST, { request: allowed({ 'graceguard.dev/allow-until': 'soon' }) }],
      ['break glass until a day that does not exist', 'deny', SCALE_FIRST, { request: allowed({ 'graceguard.dev/allow-until': '2999-02-30' }) }],
      ['break glass with a reason', 'pass', SCALE_FIRST, { request: allowed({ 'graceguard.dev/allow-reason': 'INC-1' }, 'ledger') }],
      ['break glass with the placeholder for one', 'deny', SCALE_FIRST, { request: allowed({ 'graceguard.dev/allow-reason': 'YOUR REASON' }, 'ledger') }],
      ['break glass where it is off', 'deny', SCALE_FIRST, { request: allowed({}, 'vault') }],
    ];
    for (const [name, action, id, example] of cases) t.same(await both(id, example), [action, action], name);
    const audited = alone.auditLog().find(({ impersonatedUser }) => impersonatedUser?.username === 'carol');
    t.match(
      Object.values(audited.annotations).join('\n'),
      /^audit: \[statefulset-scale-first\] StatefulSet shop\/db still has 3/m,
      'audit mode leaves a record',
    );
  });

  await t.test('an override that tightens, and expires, is left out', async (t) => {
    await use({ mode: 'warn', overrides: [{ match: {}, expires: '2999-01-01', mode: 'enforce' }] });
    t.same(await both(SCALE_FIRST, { request: deleting(db()) }), ['warn', 'deny']);
  });

  await t.test('a listed custom kind is denied, and a built-in one only warned', async (t) => {
    await use({
      mode: 'enforce',
      workloads: [{ group: 'example.com', kind: 'Worker', resource: 'workers', gracePeriod: 'spec.stop-after' }],
    });
    const make = (apiVersion, kind, spec) => ({
      request: { operation: 'CREATE', object: { apiVersion, kind, metadata: { namespace: 'shop', name: 'w' }, spec } },
    });
    t.equal(await replay(alone, GRACE, make('example.com/v1', 'Worker', { 'stop-after': 604800 })), 'deny');
    t.equal(await replay(alone, GRACE, make('example.com/v1', 'Worker', { 'stop-after': 'long' })), 'pass');
    t.equal(await replay(alone, GRACE, make('example.com/v1', 'Worker', {})), 'pass');
    t.same(await both(GRACE, make('argoproj.io/v1', 'Rollout', { template: { spec: WEEK } })), ['warn', 'warn']);
  });

  await t.test('the commands that a denial prints work', async (t) => {
    const set = await alone.admin.create(db({ spec: { volumeClaimTemplates: [] } }));
    const { stderr } = await alone.kubectl('-n shop delete statefulset db');
    t.match(
      stderr,
      /denied request: \[statefulset-scale-first\] .*Scale to 0 first: kubectl -n shop scale statefulset db --replicas=0/,
    );
    const command = /anyway: kubectl (.*)/.exec(stderr)[1];
    t.match(
      await run('sh', ['-c', `"$0" ${command}`, findProgram('kubectl')], {
        env: { KUBECONFIG: alone.kubeconfig('alice'), KUBECACHEDIR: alone.dir },
      }),
      { code: 0 },
    );
    t.match(
      (await alone.admin.find('StatefulSet', 'db', 'shop')).metadata.annotations['graceguard.dev/allow-until'],
      /^\d{4}-\d\d-\d\d$/,
    );
    t.equal((await alone.client('alice').call('DELETE', alone.admin.path(set))).status, 200);
  });

  await t.test('pods get the same annotations', async (t) => {
    const overrides = [
      { match: { objectSelector: { matchLabels: { speed: 'slow' } } }, watchdog: { stuckAfter: '9m' } },
      { match: { namespaces: ['preview-*'] }, mode: 'audit' },
    ];
    await use({ overrides }, { args: ['--mutating', 'v1beta1'] });
    const annotationsOn = async (lab, object) =>
      (await lab.admin.must('POST', `/api/v1/namespaces/${object.metadata.namespace}/pods?dryRun=All`, object)).metadata
        .annotations;
    await until('the mutating policy', () => annotationsOn(alone, pod('shop', 'web')));
    const hook = { exec: { command: ['true'] } };
    const container = (more) => podSpec({ containers: [{ name: 'app', image: 'app', ...more }] });
    const risky = merged(
      container({
        lifecycle: { preStop: hook, postStart: hook },
        volumeMounts: [{ name: 'a', mountPath: '/a', subPath: 'a' }],
      }),
      {
        volumes: [
          ...usingClaim('data').volumes,
          { name: 'a', nfs: { server: 'nas', path: '/' } },
          { name: 'b', csi: { driver: 'd' } },
        ],
        resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }],
      },
    );
    const [timer, risks] = ['graceguard.dev/stuck-after', 'graceguard.dev/risks'];
    // biome-ignore format: a table reads best with one row to a line
    const cases = [
      [{}, { [timer]: '60s' }],
      [{ spec: container({ lifecycle: { preStop: { sleep: { seconds: 5 } } } }) }, { [timer]: '60s' }],
      [{ spec: risky }, { [timer]: '60s', [risks]: 'claim,csi,network-volume,subpath,prestop,poststart,device-claim' }],
      [{ metadata: { labels: { speed: 'slow' }, annotations: { own: 'kept', [timer]: 'never' } } }, { own: 'kept', [timer]: '9m' }],
      [{ metadata: { annotations: { [timer]: '1h', [risks]: 'claim' } } }, { [timer]: '1h', [risks]: '' }],
      [{ metadata: { namespace: 'preview-1' } }, undefined],
    ];
    for (const [more, wanted] of cases)
      t.strictSame(await Promise.all(labs.map((lab) => annotationsOn(lab, pod('shop', 'web', more)))), [
        wanted,
        wanted,
      ]);
  });

  await t.test('300 overrides are within what the API server compiles', async (t) => {
    const overrides = Array.from({ length: 300 }, (_, index) => ({
      match: { names: [`db-${index}`] },
      mode: index % 2 ? 'warn' : 'audit',
    }));
    await use({ mode: 'enforce', overrides });
    for (const [name, action] of [
      ['db', 'deny'],
      ['db-299', 'warn'],
    ])
      t.same(await both(SCALE_FIRST, { request: deleting(db({ metadata: { name } })) }), [action, action]);
  });

  // An expression that fails lets the request through, and only this metric shows it.
  const checks = (await alone.admin.must('GET', '/metrics')).match(/^apiserver_\w+_admission_policy_check_total.*/gm);
  const failed = (line) => !line.includes('no_error') && !/enforcement_action="(deny|warn)"/.test(line);
  t.same(checks.filter(failed), [], 'no expression failed to evaluate');
});
