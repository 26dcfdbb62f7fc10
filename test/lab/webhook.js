import { graceguard, startServe } from '#test/support/cli.js';
import { pod } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';
import { shippedAccount } from './chart.js';

/** Registers a running `serve` with the lab, as `webhook-config` prints it, and waits until both webhooks are called. */
export async function register(lab, server) {
  const config = await graceguard(['webhook-config', '--url', server.url, '--ca-file', server.caFile]);
  const applied = await lab.kubectl('apply -f -', { as: 'admin', input: config.stdout });
  if (applied.code !== 0) throw new Error(`${config.stderr}${applied.output}`);
  await until('both webhooks to be called', async () => {
    await lab.admin.call('POST', '/api/v1/namespaces/default/pods?dryRun=All', pod('default', 'probe'));
    const calls = await Promise.all(
      ['validate', 'mutate'].map((route) => server.metric('graceguard_review_duration_seconds_count', { route })),
    );
    return calls.every(Boolean);
  });
  return applied;
}

/** Starts `serve` with the lab as its cluster, and registers it. Unless given a kubeconfig, it has the chart's rights. */
export async function startWebhook(lab, { policy, kubeconfig, args = [] } = {}) {
  const server = await startServe({
    policy,
    args: ['--kubeconfig', kubeconfig ?? (await shippedAccount(lab)), ...args],
  });
  await register(lab, server);
  return server;
}
