// `npm run demo`: graceguard on a real control plane, with real kubectl output.

import { once } from 'node:events';
import { delimiter, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAIN } from '#test/support/cli.js';
import { claim, workload } from '#test/support/objects.js';
import { run, start } from '#test/support/process.js';
import { until } from '#test/support/wait.js';
import { csiVolume } from './attacher.js';
import { findProgram, missing } from './binaries.js';
import { Lab } from './control-plane.js';
import { FakeNode, markRunning, playKubelet } from './nodes.js';
import { startWebhook } from './webhook.js';

if (missing()) {
  console.error(`The demo ${missing()}.`);
  process.exit(2);
}

console.log('Starting etcd, an API server and a controller manager on loopback. The nodes are simulated.');
const lab = await Lab.start({ controllers: '*,-node-lifecycle-controller', scheduler: true });
const { admin } = lab;
const server = await startWebhook(lab, { policy: { mode: 'enforce', watchdog: { stuckAfter: '0s' } } });
const stopKubelet = playKubelet(lab, ['worker-1']);
async function addNode(name) {
  const node = await FakeNode.create(lab, name);
  await admin.setStatus(node.object, { allocatable: { pods: '110' } });
  await admin.patch(node.object, { spec: { providerID: `demo:///${name}` } });
  return node;
}
const doomed = await addNode('worker-2');
await lab.namespace('shop');
await admin.create(workload('StatefulSet', { namespace: 'shop', name: 'queue' }));
await until('queue-0 to be scheduled', async () => (await admin.find('Pod', 'queue-0', 'shop')).spec.nodeName);
await markRunning(admin, await admin.find('Pod', 'queue-0', 'shop'));
const nodes = [doomed, await addNode('worker-1')];
await admin.create(
  workload('StatefulSet', { namespace: 'shop', name: 'db', replicas: 3, spec: { nodeName: 'worker-1' } }),
);
await until('the pods', async () => (await admin.list('Pod', 'shop')).length === 4);

// An application whose PVC goes with its StatefulSet, and whose disk goes with its PVC.
await lab.namespace('billing');
await admin.create(csiVolume('pv-ledger', { persistentVolumeReclaimPolicy: 'Delete' }));
const ledger = {
  persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
  volumeClaimTemplates: [claim(undefined, 'data', { spec: { volumeName: 'pv-ledger' } })],
};
await admin.create(
  workload('StatefulSet', { namespace: 'billing', name: 'ledger', spec: { nodeName: 'worker-1' } }, { spec: ledger }),
);
await until('the PVC to be bound and owned', async () => {
  const pvc = await admin.find('PersistentVolumeClaim', 'data-ledger-0', 'billing');
  return pvc?.status.phase === 'Bound' && pvc.metadata.ownerReferences;
});

const say = (text) => console.log(`\n# ${text}`);
const kubectl = async (words) => process.stdout.write(`$ kubectl ${words}\n${(await lab.kubectl(words)).output}`);
const env = { KUBECONFIG: lab.kubeconfig('alice') };

/** Gives what it printed. */
async function plugin(words) {
  console.log(`$ kubectl graceguard ${words}`);
  // Both streams go to one pipe, so that they keep their order.
  const args = ['-c', '"$@" 2>&1', 'sh', process.execPath, MAIN, ...words.split(' ')];
  const child = start('/bin/sh', args, { env });
  let output = '';
  child.stdout.on('data', (text) => {
    process.stdout.write(text);
    output += text;
  });
  await once(child, 'close');
  return output;
}

/** Runs a printed command in a shell, as a person who pastes it does. */
async function paste(command) {
  const path = [dirname(findProgram('kubectl')), process.env.PATH].join(delimiter);
  const { output } = await run('/bin/sh', ['-c', command], { env: { ...env, PATH: path, HOME: lab.dir } });
  process.stdout.write(`$ ${command}\n${output}`);
}

say('Before a delete, see what goes with it:');
await plugin('impact statefulset/ledger -n billing');
say('teardown refuses to destroy a disk that you did not name:');
const refusal = await plugin('teardown statefulset/ledger -n billing --yes');
say('The command that it printed keeps the disk, and the teardown then finishes:');
await paste(/kubectl patch pv .*/.exec(refusal)[0]);
await plugin('teardown statefulset/ledger -n billing --yes');
await until('the PV to be released', async () => {
  return (await admin.find('PersistentVolume', 'pv-ledger')).status.phase !== 'Bound';
});
await kubectl(
  'get pv -o custom-columns=NAME:.metadata.name,POLICY:.spec.persistentVolumeReclaimPolicy,PHASE:.status.phase',
);

say('graceguard is registered, with mode: enforce. Deleting a running StatefulSet is denied:');
await kubectl('-n shop delete statefulset db');
say('teardown does it in order:');
await plugin('teardown statefulset/db -n shop --yes');

say('Now worker-2 goes silent. A delete is forecast to hang, and forcing it is denied:');
await doomed.silence();
await kubectl('-n shop delete pod queue-0 --wait=false');
await kubectl('-n shop delete pod queue-0 --force');
say('One command says why (here with stuckAfter: 0s, to save a minute):');
await plugin('why queue-0 -n shop');
say('Once the machine is known to be off, another brings the service back:');
await plugin('recover worker-2 --powered-off --yes');
await kubectl('-n shop get pods -o custom-columns=NAME:.metadata.name,NODE:.spec.nodeName,PHASE:.status.phase');
say('When it has been repaired:');
await doomed.revive();
await plugin('recover worker-2 --lift --yes');

if (process.argv.includes('--keep')) {
  say(`The cluster stays up until Ctrl-C. Its policy is ${server.policyFile}. To use it:`);
  console.log(`export KUBECONFIG=${lab.kubeconfig('alice')}; alias kubectl=${findProgram('kubectl')}`);
  await sleep(2 ** 31 - 1);
}
await Promise.all([stopKubelet(), ...nodes.map((node) => node.stop()), server.stop()]);
await lab.stop();
