// What the agent costs on a node with 110 healthy pods, beside a Node process that does nothing.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { REPORTS_PATH } from '#src/kube/nodes/node-report.js';
import { agentToken, startAgent } from '#test/lab/agent.js';
import { render } from '#test/lab/chart.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeMachine } from '#test/support/fake-machine.js';
import { pod } from '#test/support/objects.js';
import { start, stop } from '#test/support/process.js';
import { until } from '#test/support/wait.js';
import { peakMiB, printTable, whole } from './support/figures.js';

const PODS = 110;
const ELSEWHERE = 1000;
/** One of the agent's sweeps falls in any five minutes. */
const SECONDS = 310;

const proc = ({ child }, file) => readFileSync(`/proc/${child.pid}/${file}`, 'utf8');

/** Its own, and that of the children that it has waited for. */
function cpuSeconds(process) {
  const ticks = proc(process, 'stat').split(') ')[1].split(' ').slice(11, 15);
  return ticks.reduce((sum, each) => sum + Number(each), 0) / 100;
}

export default async function agent() {
  const lab = await Lab.start({ controllers: false, audit: true });
  const { admin } = lab;
  await lab.namespace('guard');
  const { objects, find } = await render({ agent: { enabled: true } });
  for (const object of objects.filter(({ metadata }) => /^(graceguard-agent|nodereports)/.test(metadata.name)))
    await admin.create(object);
  await admin.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'worker' } });
  await until('the CRD', () => admin.must('GET', REPORTS_PATH));
  const machine = new FakeMachine();
  const create = (name, nodeName) => admin.create(pod('default', name, { spec: { nodeName } }));
  for (let index = 0; index < PODS; index++)
    machine.pod((await create(`here-${index}`, 'worker')).metadata.uid, { app: [{}, {}] });

  const { env } = find('DaemonSet', 'graceguard-agent').spec.template.spec.containers[0];
  const NODE_OPTIONS = env.find(({ name }) => name === 'NODE_OPTIONS').value;
  const token = await agentToken(lab, 'guard', 'worker');
  const running = startAgent(lab, { token, node: 'worker', root: machine.root, env: { NODE_OPTIONS } });
  const idle = { child: start(process.execPath, ['-e', 'setInterval(() => {}, 10_000)']) };
  await until('its first look', () => running.logs.some(({ msg }) => msg === 'looked at the node'));

  const bytesRead = () => Number(/rchar: (\d+)/.exec(proc(running, 'io'))[1]);
  const [began, cpuBefore, readBefore] = [performance.now(), cpuSeconds(running), bytesRead()];
  for (let index = 0; index < ELSEWHERE; index++) await create(`elsewhere-${index}`, `node-${index % 50}`);
  const readMeanwhile = bytesRead() - readBefore;
  await sleep(SECONDS * 1000 - (performance.now() - began));
  const share = (cpuSeconds(running) - cpuBefore) / ((performance.now() - began) / 1000);
  const calls = lab.auditLog().filter(({ user }) => user.username.endsWith(':graceguard-agent'));

  printTable(
    [`With ${PODS} healthy pods, over ${SECONDS} s`, ''],
    [
      [
        'Peak memory',
        `${whole(peakMiB(running))} MiB, ${(peakMiB(running) / peakMiB(idle)).toFixed(2)} of an idle Node`,
      ],
      ['CPU, with its collectors', `${(share * 100).toFixed(2)}% of a core`],
      ['API writes', calls.filter(({ verb }) => !/get|list|watch/.test(verb)).length],
      ['API calls since it started', new Set(calls.map(({ auditID }) => auditID)).size],
      [`Bytes read while ${whole(ELSEWHERE)} pods were made on other nodes`, whole(readMeanwhile)],
    ],
  );
  await Promise.all([running.stop(), stop(idle.child), lab.stop()]);
}
