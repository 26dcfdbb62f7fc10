// What twenty matching custom rules cost. It goes by each server's own CPU time, which a busy machine changes least.
import { readdirSync, readFileSync } from 'node:fs';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { post, recorded } from '#test/support/reviews.js';
import { median, printTable, whole } from './support/figures.js';
import { load } from './support/load.js';
import { startOpa, startOurs } from './support/rivals.js';
import { TWENTY_RULES } from './support/twenty-rules.js';

/** Rounds go by count, so that a busy machine warms each server up as much as an idle one. */
const ROUNDS = 21;
const WARM_UP = 20;
const LOAD = { connections: 32, requests: 1000, seconds: 60 };

/** Over all its threads. Linux only. */
function cpuSeconds({ child: { pid } }) {
  const times = readdirSync(`/proc/${pid}/task`).map((task) =>
    readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8'),
  );
  return times.reduce((total, text) => total + Number.parseInt(text, 10), 0) / 1e9;
}

export default async function customRules() {
  if (missing(['kube-apiserver', 'opa'])) throw new Error(`This benchmark ${missing(['kube-apiserver', 'opa'])}`);
  const lab = await Lab.start({ controllers: false });
  await lab.namespace('sts');
  const targets = [
    { name: 'OPA, one check', server: await startOpa(lab), path: '/' },
    { name: 'No custom rule', server: await startOurs(lab, { mode: 'enforce' }) },
    { name: '20 custom rules', server: await startOurs(lab, { mode: 'enforce', customRules: TWENTY_RULES }) },
  ].map((target) => ({ path: '/validate', rates: [], ...target }));
  const [opa, plain, custom] = targets;
  const review = (more) => recorded('pod-create-by-statefulset', { userInfo: { username: 'alice' }, ...more });
  const [good, bad] = await Promise.all(
    [review(), review({ object: { spec: { hostNetwork: true } } })].map((body) =>
      post(custom.server, '/validate', body),
    ),
  );
  if (good.body.response.warnings || bad.body.response.allowed)
    throw new Error('the custom rules are not in force, or fail');

  for (let round = -WARM_UP; round < ROUNDS; round++) {
    for (const { server, path, rates } of round % 2 ? targets.toReversed() : targets) {
      // The TLS handshakes do not count.
      let before = 0;
      const onStart = () => {
        before = cpuSeconds(server);
      };
      const { latencies } = await load(server, path, JSON.stringify(review()), { ...LOAD, onStart });
      if (round >= 0) rates.push(latencies.length / (cpuSeconds(server) - before));
    }
  }
  await Promise.all([...targets.map(({ server }) => server.stop()), lab.stop()]);

  const against = ({ rates }, rival) => median(rates.map((rate, round) => rate / rival.rates[round])).toFixed(2);
  printTable(
    ['Server', 'Reviews a CPU second', 'Of no custom rule', 'Times OPA'],
    targets.map((target) => [target.name, whole(median(target.rates)), against(target, plain), against(target, opa)]),
  );
}
