// A controller cannot reach the database that it must clean up, and says so only in its log. Then it crashes.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { defineKind } from '#test/lab/custom-kinds.js';
import { IMAGE_NAME } from '#test/lab/image.js';
import { workload } from '#test/support/objects.js';
import { pidOf } from '../agent.js';

const NAME = 'ledger-controller';
const GROUP = 'books.example.com';
const PASSWORD = 'Zq7PlantedPassword41';
const PROGRAM = readFileSync(new URL('../../lab/ledger-controller.js', import.meta.url), 'utf8');

function controllerIn(namespace) {
  const env = {
    NAMESPACE: namespace,
    PASSWORD,
    NODE_EXTRA_CA_CERTS: '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt',
  };
  const container = {
    name: 'manager',
    image: IMAGE_NAME,
    command: ['node', '--input-type=module', '--eval', PROGRAM],
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
    volumeMounts: [{ name: 'state', mountPath: '/state' }],
  };
  const spec = {
    serviceAccountName: NAME,
    terminationGracePeriodSeconds: 1,
    containers: [container],
    volumes: [{ name: 'state', emptyDir: {} }],
  };
  return workload('Deployment', { namespace, name: NAME, spec });
}

async function install({ lab, admin, namespace }) {
  const metadata = { namespace, name: NAME };
  const apiGroup = 'rbac.authorization.k8s.io';
  const rules = [{ apiGroups: [GROUP], resources: ['ledgers'], verbs: ['get', 'list', 'watch', 'update', 'patch'] }];
  await admin.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
  await admin.create({ apiVersion: `${apiGroup}/v1`, kind: 'Role', metadata, rules });
  await admin.create({
    apiVersion: `${apiGroup}/v1`,
    kind: 'RoleBinding',
    metadata,
    roleRef: { apiGroup, kind: 'Role', name: NAME },
    subjects: [{ kind: 'ServiceAccount', ...metadata }],
  });
  return defineKind(lab, 'Ledger', GROUP);
}

export const failingController = {
  name: 'failing-controller',
  async play(drill) {
    const { namespace, machine, admin } = drill;
    await drill.needImage();
    const { make } = await install(drill);
    const [controller] = await drill.launch(controllerIn(namespace));
    // The second one fails later, and in another way, so that the last error in the log is not the answer.
    const orders = await admin.create(make(namespace, 'orders', { spec: { port: 5432 } }));
    const other = await admin.create(make(namespace, 'orders-2', { spec: { port: 5433 } }));
    await drill.kubectl('delete ledger orders orders-2 --wait=false');

    const explained = (state) =>
      drill.until(`why to quote the controller, which is ${state}`, async () => {
        const [diagnosis] = await drill.why('ledger/orders', { stuck: true, cause: 'content-finalizer' });
        assert.equal(diagnosis.controller.name, `deployment/${NAME}`);
        assert.match(diagnosis.controller.state, state);
        assert.equal(diagnosis.error.class, 'unreachable');
        assert.match(diagnosis.error.text, /ECONNREFUSED 127\.0\.0\.1:5432/);
        return diagnosis;
      });

    await drill.step('why quotes the error about this object from the real log, masked', async () => {
      const diagnosis = await explained(/running/);
      assert.match(await drill.logOf(controller, 'manager'), new RegExp(PASSWORD));
      assert.doesNotMatch(JSON.stringify(diagnosis), new RegExp(PASSWORD));
      await drill.until('--no-logs to leave it out', async () => {
        const { output } = await drill.graceguard(['why', 'ledger/orders', '--no-logs']);
        return output.includes(NAME) && !output.includes('ECONNREFUSED');
      });
      return diagnosis.error.text;
    });

    const crash = async () => machine.exec(`kill -USR2 ${await pidOf(drill, await drill.running(NAME))}`);
    await drill.step('after it has crashed, why finds that error in the log of the previous container', async () => {
      await crash();
      await drill.until('it to start again', async () =>
        /^.*leader lease.*\n$/.test(await drill.logOf(controller, 'manager')),
      );
      return (await explained(/running|failing/)).error.source;
    });

    await drill.step('once it keeps crashing, why says so, and still quotes that error', async () => {
      await crash();
      await drill.until('the controller to crash again and again', async () => {
        const { status } = await admin.find('Pod', controller.metadata.name, namespace);
        return status.containerStatuses[0].state.waiting?.reason === 'CrashLoopBackOff';
      });
      const diagnosis = await explained(/failing/);
      assert.match(JSON.stringify(diagnosis), /no ready pod/);
      return diagnosis.summary;
    });

    await drill.step('with the database back and the controller restarted, the Ledgers go', async () => {
      await drill.kubectl(`delete pod ${controller.metadata.name}`);
      const pid = await pidOf(drill, await drill.running(NAME));
      for (const { spec } of [orders, other])
        await drill.fault(
          `nsenter -t ${pid} -n nc -ll -p ${spec.port} -e true & echo $! > /run/database-${spec.port}`,
          `kill $(cat /run/database-${spec.port})`,
        );
      await drill.until('both to go', async () => {
        return (await admin.must('GET', `/apis/${GROUP}/v1/ledgers`)).items.length === 0;
      });
    });
  },
};
