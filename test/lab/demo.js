// `npm run demo`: graceguard on a real control plane, with real kubectl output.
import { setTimeout as sleep } from 'node:timers/promises';
import { graceguard } from '#test/support/cli.js';
import { workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';
import { findProgram, missing } from './binaries.js';
import { Lab } from './control-plane.js';
import { FakeNode, markRunning, playKubelet, WITHOUT_NODE_CONTROLLERS } from './nodes.js';
import { startWebhook } from './webhook.js';

if (missing()) {
  console.error(`The demo ${missing()}.`);
  process.exit(2);
}

console.log('Starting etcd, an API server and a controller manager on loopback. The nodes are simulated.');
const lab = await Lab.start({ controllers: WITHOUT_NODE_CONTROLLERS });
const server = await startWebhook(lab, { policy: { mode: 'enforce', watchdog: { stuckAfter: '0s' } } });
const nodes = await Promise.all(['worker-1', 'worker-2'].map((name) => FakeNode.create(lab, name)));
const stopKubelet = playKubelet(lab, ['worker-1']);
await lab.namespace('shop');
await lab.admin.create(
  workload('StatefulSet', { namespace: 'shop', name: 'db', replicas: 3, spec: { nodeName: 'worker-1' } }),
);
await lab.admin.create(workload('StatefulSet', { namespace: 'shop', name: 'queue', spec: { nodeName: 'worker-2' } }));
await until('the pods', async () => (await lab.admin.list('Pod', 'shop')).length === 4);
await markRunning(lab.admin, await lab.admin.find('Pod', 'queue-0', 'shop'));

const say = (text) => console.log(`\n# ${text}`);
const kubectl = async (words) => process.stdout.write(`$ kubectl ${words}\n${(await lab.kubectl(words)).output}`);

say('graceguard is registered, with mode: enforce. Deleting a running StatefulSet is denied:');
await kubectl('-n shop delete statefulset db');
say('The fix that it names works:');
await kubectl('-n shop scale statefulset db --replicas=0');
await until('its pods to go', async () => (await lab.admin.find('StatefulSet', 'db', 'shop')).status.replicas === 0);
await kubectl('-n shop delete statefulset db');

say('Now worker-2 goes silent. A delete is forecast to hang, and forcing it is denied:');
await nodes[1].silence();
await kubectl('-n shop delete pod queue-0 --wait=false');
await kubectl('-n shop delete pod queue-0 --force');
say('One command says why (here with stuckAfter: 0s, to save a minute):');
const why = await graceguard(['why', 'queue-0', '-n', 'shop', '--kubeconfig', lab.kubeconfig('alice')]);
process.stdout.write(`$ kubectl graceguard why queue-0 -n shop\n${why.output}`);

if (process.argv.includes('--keep')) {
  say(`The cluster stays up until Ctrl-C. Its policy is ${server.policyFile}. To use it:`);
  console.log(`export KUBECONFIG=${lab.kubeconfig('alice')}; alias kubectl=${findProgram('kubectl')}`);
  await sleep(2 ** 31 - 1);
}
await Promise.all([stopKubelet(), ...nodes.map((node) => node.stop()), server.stop()]);
await lab.stop();
