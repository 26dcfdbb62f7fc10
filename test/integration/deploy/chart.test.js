import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { KINDS } from '#src/kube/kinds.js';
import { PERMISSIONS } from '#src/kube/rbac.js';
import { parsePolicy } from '#src/policy/load.js';
import { missing } from '#test/lab/binaries.js';
import { CHART, helm, objectsIn, render } from '#test/lab/chart.js';
import { graceguard, ROOT } from '#test/support/cli.js';
import { DERIVED } from '../../../scripts/derived.js';

const skip = missing(['helm']);
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const CA = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
const EVERYTHING = {
  mode: 'enforce',
  watchdog: { separate: true, removal: true, probeAdmission: true, notifySecret: { name: 'pager' } },
  networkPolicy: { enabled: true, metricsFrom: [{ podSelector: {} }] },
  monitoring: { serviceMonitor: true, alerts: true, dashboard: true, labels: { release: 'prometheus' } },
  tls: { source: 'cert-manager' },
};

const configurationsIn = ({ objects }) => objects.filter(({ kind }) => kind.endsWith('WebhookConfiguration'));
const policyIn = ({ find }) =>
  parsePolicy([{ file: 'policy.yaml', text: find('ConfigMap', 'graceguard-policy').data['policy.yaml'] }], 'the chart');

/** Each right as `verb resource` or `verb resource/name`. */
function rightsIn({ objects }, account) {
  const roles = objects.filter(({ kind, metadata }) => kind.endsWith('Role') && metadata.name === account);
  const rights = roles
    .flatMap(({ rules }) => rules)
    .flatMap(({ verbs, resources, resourceNames }) =>
      verbs.flatMap((verb) => resources.map((resource) => [`${verb} ${resource}`, ...(resourceNames ?? [])].join('/'))),
    );
  return [...new Set(rights)].sort();
}
const writes = (rights) => rights.filter((right) => !/^(get|list|watch) /.test(right));

t.test('generated files are up to date', { skip }, async (t) => {
  for (const [path, make] of Object.entries(DERIVED)) t.ok(read(path) === make(), `${path}: run npm run generate`);
  const [{ version, appVersion }, own] = [parse(read('deploy/chart/Chart.yaml')), JSON.parse(read('package.json'))];
  t.same([version, appVersion], [own.version, own.version], "the chart has the package's version");
});

t.test('every kind that the source looks up by name is granted', async (t) => {
  const granted = Object.values(PERMISSIONS).flatMap((rights) =>
    rights.flatMap(({ verbs, resource }) => verbs.map((verb) => `${verb} ${resource}`)),
  );
  const files = ['rules', 'evidence', 'walker', 'admission', 'webhook', 'policy'].flatMap((folder) =>
    readdirSync(join(ROOT, 'src', folder), { recursive: true })
      .filter((file) => file.endsWith('.ts'))
      .map((file) => join('src', folder, file)),
  );
  // Discovery needs no RBAC, and no daemon explains a ServiceCIDR.
  const lookups = files
    .flatMap((file) => [...read(file).matchAll(/view\.(get|list)\(\s*'(\w+)'/g)])
    .filter(([, , kind]) => !['APIResource', 'ServiceCIDR', 'IPAddress'].includes(kind));
  t.ok(lookups.length > 20);
  t.same(
    lookups.map(([, verb, kind]) => `${verb} ${KINDS[kind].resource}`).filter((right) => !granted.includes(right)),
    [],
  );
});

t.test('the chart lints, and renders the same bytes every time', { skip }, async (t) => {
  for (const values of [{}, EVERYTHING]) {
    t.equal((await helm(['lint', '--strict', CHART], values)).code, 0);
    const [one, other] = await Promise.all([render(values), render(values)]);
    t.ok(one.objects.length > 10 && one.stdout === other.stdout);
  }
  const templates = readdirSync(join(CHART, 'templates')).map((file) => read(`deploy/chart/templates/${file}`));
  t.notMatch(templates.join(), /\{\{[^}]*\b(lookup|now|rand\w+|uuidv4|gen[A-Z]\w+|Revision)\b/);
});

t.test('its webhooks are those of webhook-config', { skip }, async (t) => {
  const rendered = configurationsIn(await render({ webhook: { servicePort: 8443, skipNamespaces: ['ci', 'guard'] } }));
  const printed = await graceguard(['webhook-config', '--service=guard/graceguard:8443', '--skip-namespace=ci']);
  for (const { kind, webhooks } of objectsIn(printed.stdout)) {
    t.same(rendered.find((one) => one.kind === kind).webhooks, webhooks, kind);
    t.ok(webhooks.every(({ failurePolicy, timeoutSeconds }) => failurePolicy === 'Ignore' && timeoutSeconds <= 5));
  }
  t.equal(rendered.length, 2);
});

t.test('a right to write comes only with the value that needs it', { skip }, async (t) => {
  const events = ['create events', 'patch events'];
  const lease = ['create leases', 'update leases/graceguard-watchdog'];
  const certificates = [
    'patch mutatingwebhookconfigurations/graceguard',
    'patch secrets/graceguard-tls',
    'patch validatingwebhookconfigurations/graceguard',
  ];
  const history = ['create configmaps/graceguard-history', 'patch configmaps/graceguard-history'];
  const cases = [
    [{}, 'graceguard', [...events, ...history, ...lease, ...certificates]],
    [{ webhook: { history: false } }, 'graceguard', [...events, ...lease, ...certificates]],
    [{ watchdog: { removal: true } }, 'graceguard', [...events, ...history, ...lease, ...certificates, 'delete pods']],
    [{ watchdog: { enabled: false, removal: true } }, 'graceguard', [...events, ...history, ...certificates]],
    [EVERYTHING, 'graceguard', [...events, ...history]],
    [EVERYTHING, 'graceguard-watchdog', [...events, ...lease, 'delete pods', 'patch pods']],
  ];
  for (const [values, account, expected] of cases) {
    const rights = rightsIn(await render(values), account);
    t.same(writes(rights), expected.sort());
    t.notMatch(rights.join('\n'), /secrets$|\*/m, 'and none is on all Secrets, or a wildcard');
  }
});

t.test('readCustomResources grants reads to both accounts, and never of a core kind', { skip }, async (t) => {
  const readCustomResources = ['as.x.io', { group: 'x.io', resource: 'bs' }, { apiGroups: ['y.io'], resources: ['*'] }];
  const { find, objects } = await render({ readCustomResources, watchdog: { separate: true } });
  const rule = (group, resource) => ({ apiGroups: [group], resources: [resource], verbs: ['get', 'list', 'watch'] });
  for (const account of ['graceguard', 'graceguard-watchdog'])
    t.same(find('ClusterRole', account).rules.slice(-3), [rule('x.io', 'as'), rule('x.io', 'bs'), rule('y.io', '*')]);
  for (const account of ['graceguard', 'graceguard-watchdog']) {
    const mayListRoles = (rendered) => rightsIn(rendered, account).includes('list clusterroles');
    t.same([mayListRoles({ objects }), mayListRoles(await render({ watchdog: { separate: true } }))], [true, false]);
  }
  const [{ args }] = find('Deployment', 'graceguard-watchdog').spec.template.spec.containers;
  t.ok(args.includes('--read-custom-resources=as.x.io,bs.x.io,*.y.io'));
  for (const entry of ['secrets', { group: '', resource: 'secrets' }, { apiGroups: ['*'], resources: ['*'] }])
    t.match(await render({ readCustomResources: [entry] }), { code: 1, stderr: /readCustomResources/ });
});

t.test('each source of certificates', { skip }, async (t) => {
  const bundles = (rendered) => configurationsIn(rendered).map(({ webhooks }) => webhooks[0].clientConfig.caBundle);
  const kinds = ({ objects }) =>
    objects.map(({ kind }) => kind).filter((kind) => /Secret|Certificate|Issuer/.test(kind));

  const own = await render();
  t.same(
    [bundles(own), kinds(own), own.find('Secret', 'graceguard-tls').data],
    [[undefined, undefined], ['Secret'], undefined],
  );

  const managed = await render({ tls: { source: 'cert-manager' } });
  const { spec } = managed.find('Certificate');
  t.same([bundles(managed), spec.dnsNames], [[undefined, undefined], ['graceguard.guard.svc']]);
  t.match(managed.find('Deployment').spec.template.spec.volumes[1], { secret: { secretName: spec.secretName } });
  t.equal(
    managed.find('Issuer', spec.issuerRef.name).spec.ca.secretName,
    managed.find('Certificate', 'graceguard-ca').spec.secretName,
  );
  for (const { metadata } of configurationsIn(managed))
    t.has(metadata.annotations, { 'cert-manager.io/inject-ca-from': 'guard/graceguard' });
  t.same(kinds(await render({ tls: { source: 'cert-manager', issuerRef: { name: 'ours' } } })), ['Certificate']);

  const existing = await render({ tls: { source: 'existing', secretName: 'ours', caBundle: CA } });
  t.same([bundles(existing), kinds(existing)], [[btoa(CA), btoa(CA)], []]);
  const annotations = { 'service.beta.openshift.io/inject-cabundle': 'true' };
  const tls = { source: 'existing', secretName: 'ours' };
  for (const injected of [{ tls, webhook: { annotations } }, { tls: { ...tls, caInjected: true } }])
    t.same(bundles(await render(injected)), [undefined, undefined]);
});

t.test('AKS is asked to leave the selectors alone, unless the values say otherwise', { skip }, async (t) => {
  const key = 'admissions.enforcer/disabled';
  const asked = async (values) =>
    configurationsIn(await render(values)).map(({ metadata }) => metadata.annotations?.[key]);
  t.same(await asked({}), ['true', 'true']);
  t.same(await asked({ webhook: { annotations: { [key]: 'false' } } }), ['false', 'false']);
});

t.test('values become a policy that graceguard loads', { skip }, async (t) => {
  t.match((await policyIn(await render(EVERYTHING))).base.watchdog, {
    resolve: { enabled: true },
    notify: { urlFromEnv: 'GRACEGUARD_NOTIFY_URL' },
  });
  const chosen = await render({ watchdog: { removal: true }, policy: { watchdog: { resolve: { enabled: false } } } });
  t.equal((await policyIn(chosen)).base.watchdog.resolve.enabled, false, "the policy's own word is kept");
  const awkward = await render(`policy:
    rules: {volume-in-use: {action: off}, grace-period-limits: {maxSeconds: 31536000}}
    overrides: [{match: {namespaces: ["*"]}, expires: 2027-06-30, mode: audit}]`);
  t.match((await policyIn(awkward)).file, {
    rules: { 'volume-in-use': { action: 'off' }, 'grace-period-limits': { maxSeconds: 31536000 } },
    overrides: [{ expires: '2027-06-30' }],
  });
  for (const file of readdirSync(join(ROOT, 'policies')).filter((name) => name.endsWith('.yaml'))) {
    const policy = parse(read(`policies/${file}`));
    const rendered = await render({ policy, watchdog: { removal: true } });
    t.equal((await policyIn(rendered)).base.mode, policy.mode, file);
  }
  const theirs = await render({ existingPolicyConfigMap: 'ours' });
  t.notOk(theirs.find('ConfigMap', 'graceguard-policy'));
  t.match(theirs.find('Deployment').spec.template.spec.volumes, [{ configMap: { name: 'ours' } }]);
});

t.test('a missing notification Secret cannot keep a pod from starting', { skip }, async (t) => {
  const { find } = await render({ watchdog: { notifySecret: { name: 'pager' } } });
  const [, sidecar] = find('Deployment').spec.template.spec.containers;
  t.same(sidecar.env.at(-1).valueFrom.secretKeyRef, { name: 'pager', key: 'url', optional: true });
});

t.test('values that cannot work are refused, with the reason', { skip }, async (t) => {
  const removing = { watchdog: { resolve: { enabled: true } } };
  const cases = [
    [{ replicas: 3 }, /replicas/],
    [{ mode: 'deny' }, /mode/],
    [{ webhook: { port: 443 } }, /port/],
    [{ policy: { rules: { 'statefulset-scale-frist': {} } } }, /scale-frist/],
    [{ policy: { mode: 'warn' }, existingPolicyConfigMap: 'ours' }, /not both/],
    [{ policy: removing }, /set watchdog.removal=true/],
    [{ policy: { overrides: [{ match: { namespaces: ['a'] }, ...removing }] } }, /set watchdog.removal=true/],
    [{ tls: { source: 'existing' } }, /needs tls.secretName/],
    [{ tls: { source: 'existing', secretName: 'ours' } }, /needs the CA/],
    [{ tls: { source: 'existing', secretName: 'ours', caBundle: `${CA}-----BEGIN PRIVATE KEY-----` } }, /private key/],
    [{ tls: { source: 'existing', secretName: 'ours' }, webhook: { annotations: { team: 'a' } } }, /needs the CA/],
    [{ tls: { secretName: 'ours' } }, /need tls.source=existing/],
  ];
  for (const [values, stderr] of cases) t.match(await render(values), { code: 1, stderr }, JSON.stringify(values));
  t.equal((await render({ mode: 'audit', policy: removing })).code, 0, 'a dry run of removal needs no right');
});
