import t from 'tap';
import { Api } from '#src/cluster/client/api.js';
import { userConfig } from '#src/cluster/kubeconfig/kubeconfig.js';
import { managedCertificate } from '#src/tls/cert-rotator.js';
import { issueCertificate } from '#src/tls/x509.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { startWebhook } from '#test/lab/webhook.js';
import { graceguard } from '#test/support/cli.js';
import { until } from '#test/support/wait.js';

t.test('serve refuses certificate flags that do not must be used together', async (t) => {
  const managed = ['--tls-secret=tls', '--service=a/b'];
  const cases = [
    [['--tls-secret=tls'], '--tls-secret and --service must be used together'],
    [['--tls-secret=tls', '--service=graceguard'], 'Give NAMESPACE/NAME'],
    [[...managed, '--tls-cert=tls.crt'], 'cannot be used with'],
    [managed, 'needs a cluster'],
  ];
  for (const [flags, message] of cases) t.match(await graceguard(['serve', ...flags]), { code: 2, stderr: message });
});

t.test('certificates on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  const kubeconfig = lab.kubeconfig('admin');
  const api = await Api.open(userConfig({ kubeconfig }));
  t.teardown(() => lab.stop());
  const service = { namespace: 'default', name: 'graceguard' };
  const newSecret = (name, more) =>
    lab.admin.create({ kind: 'Secret', metadata: { namespace: 'default', name }, ...more });
  const doctor = async () => (await graceguard(['doctor', '--kubeconfig', kubeconfig])).stdout;

  await t.test('eight replicas that race for an empty Secret end up with one CA', async (t) => {
    await newSecret('raced');
    const steps = [];
    const options = { api, service, secret: 'raced', overlap: 60_000, log: { info: ({ step }) => steps.push(step) } };
    const sources = await Promise.all(Array.from({ length: 8 }, () => managedCertificate(options)));
    t.same(steps, ['created']);
    t.equal(new Set(sources.map(({ initial }) => initial.cert)).size, 1);
  });

  await t.test("the user's own Secret is never overwritten", async (t) => {
    const theirs = await newSecret('theirs', { stringData: { 'tls.crt': 'theirs', 'tls.key': 'theirs' } });
    const flags = ['--tls-secret=theirs', '--service=default/graceguard', `--kubeconfig=${kubeconfig}`];
    t.match(await graceguard(['serve', ...flags]), { code: 2, stderr: /has data that graceguard did not write/ });
    t.same(await lab.admin.find('Secret', 'theirs', 'default'), theirs);
  });

  await t.test('doctor on a webhook that is registered by URL', async (t) => {
    const server = await startWebhook(lab, { kubeconfig, args: ['--mode', 'audit'] });
    t.teardown(() => server.stop());
    t.match(await doctor(), /in audit mode.*graceguard is working/s);

    const configuration = await lab.admin.find('ValidatingWebhookConfiguration', 'graceguard');
    const [webhook, ...others] = configuration.webhooks;
    const change = (more) => lab.admin.patch(configuration, { webhooks: [{ ...webhook, ...more }, ...others] });
    await change({ failurePolicy: 'Fail' });
    t.match(await doctor(), /FAIL +registration +validate.graceguard.dev fails closed/);
    await change({ matchConditions: [] });
    t.match(await doctor(), /warn +registration +validate.graceguard.dev has different rules/);

    const stranger = await issueCertificate({ commonName: 'stranger', now: Date.now(), lifetime: 86_400_000 });
    const clientConfig = { ...webhook.clientConfig, caBundle: Buffer.from(stranger.cert).toString('base64') };
    await change({ clientConfig });
    await until('calls to fail', async () => /FAIL +reach/.test(await doctor()));
    t.match(await doctor(), /FAIL +certificate +Wrong CA.*\n +Fix: Register it again/);

    await managedCertificate({ api, service, secret: 'raced', overlap: 60_000, log: {} });
    const { webhooks } = await lab.admin.find('ValidatingWebhookConfiguration', 'graceguard');
    t.same(webhooks[0].clientConfig, clientConfig, 'a replica sets no caBundle on a webhook that calls something else');

    await server.stop();
    t.match(await doctor(), /FAIL +endpoints +The server is down/);
  });
});
