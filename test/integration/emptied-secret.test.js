import t from 'tap';
import { Api } from '#src/cluster/client/api.js';
import { userConfig } from '#src/cluster/kubeconfig/kubeconfig.js';
import { managedCertificate } from '#src/tls/cert-rotator.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { LabProxy } from '#test/lab/proxy.js';
import { until } from '#test/support/wait.js';

const service = { namespace: 'default', name: 'graceguard' };
const SECRET = { kind: 'Secret', metadata: { namespace: 'default', name: 'tls' } };
const CONFIGURATION = { kind: 'ValidatingWebhookConfiguration', metadata: { name: 'graceguard' } };
const webhooks = [
  { name: 'validate.graceguard.dev', clientConfig: { service }, sideEffects: 'None', admissionReviewVersions: ['v1'] },
];

t.test('a certificate Secret that is emptied', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  const { admin } = lab;
  const proxy = await LabProxy.start(lab);
  t.teardown(async () => {
    await proxy.stop();
    await lab.stop();
  });
  const [direct, proxied] = await Promise.all(
    [lab, proxy].map((server) => Api.open(userConfig({ kubeconfig: server.kubeconfig('admin') }))),
  );

  /** It looks once as it starts, and not again until it is run. */
  const replica = (api, overlap) => managedCertificate({ api, service, secret: 'tls', overlap, log: { info() {} } });
  async function running(source, work) {
    const stop = source.follow({ onChange() {}, onError() {} });
    return work().finally(stop);
  }
  const data = async () => (await admin.find('Secret', 'tls', 'default')).data;
  const bundle = async () => (await admin.find(CONFIGURATION.kind, 'graceguard')).webhooks[0].clientConfig.caBundle;
  const empty = () => admin.patch(SECRET, { data: null, metadata: { annotations: null } });
  const filled = () => until('the Secret to be filled', data);
  const settledAwayFrom = (old) =>
    until('another CA to be the only one trusted', async () => {
      const now = await data();
      return now['ca.crt'] !== old['ca.crt'] && now['ca.crt'] === (await bundle()) && now;
    });

  /** Rotates the CA behind the back of every other replica, and gives the Secret's data. */
  async function rotate() {
    const old = await data();
    await admin.patch(SECRET, { metadata: { annotations: { 'graceguard.dev/rotate': 'now' } } });
    return running(await replica(direct, 1000), () => settledAwayFrom(old));
  }

  /** Lets the proxied replica see the Secret and come back to read or write it, then holds it until that is filled. */
  async function firstChance(t) {
    const aboutSecret = ({ path }) => path.endsWith('/secrets/tls');
    const before = proxy.requests.length;
    await until('two calls', () => proxy.requests.slice(before).filter((c) => aboutSecret(c) && c.status).length >= 2);
    t.teardown(proxy.intercept(filled));
  }

  await Promise.all([admin.create(SECRET), admin.create({ ...CONFIGURATION, webhooks })]);

  for (const [what, alsoDo] of [
    ['alone', () => {}],
    ['along with the caBundle', () => admin.patch(CONFIGURATION, { webhooks })],
  ])
    await t.test(`${what}, it is not restored by a replica that missed a rotation`, async (t) => {
      const behind = await replica(proxied, 1000);
      const rotated = await rotate();
      const current = await replica(direct, 5000);
      await Promise.all([empty(), alsoDo()]);
      await running(behind, async () => {
        await firstChance(t);
        t.same(await running(current, filled), rotated);
        await until('the new CA alone to be trusted', async () => (await bundle()) === rotated['ca.crt']);
      });
    });

  await t.test('a replica that starts meanwhile leaves it to one that has the trusted CA', async (t) => {
    const current = await replica(direct, 5000);
    const before = await data();
    await empty();
    const starting = replica(proxied, 1000);
    await firstChance(t);
    t.same(await running(current, filled), before);
    t.equal((await starting).initial.cert, current.initial.cert);
  });

  await t.test('where no replica has the trusted CA, a new one is made, and a dropped one stays dropped', async (t) => {
    const behind = await replica(proxied, 1000);
    const dropped = await data();
    const rotated = await rotate();
    await empty();
    const made = await running(behind, () => settledAwayFrom(rotated));
    t.not(made['ca.crt'], dropped['ca.crt']);
  });
});
