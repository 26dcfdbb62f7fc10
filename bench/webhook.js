// Reviews a second over TLS: graceguard beside a bare Node server and OPA, in interleaved rounds.
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { escapedAsGo, post, recorded } from '#test/support/reviews.js';
import { median, peakMiB, percentile, printTable, whole } from './support/figures.js';
import { load } from './support/load.js';
import { startBare, startOpa, startOurs } from './support/rivals.js';

/** Many short rounds, since a shared machine changes speed from one second to the next. */
const ROUNDS = 41;
const WARM_UP = 4;
const LOAD = { connections: 32, seconds: 0.5 };

/** Forty of each kind of match. The last one applies. */
function overrides() {
  const matches = [
    (n) => ({ namespaces: [`team-${n}`] }),
    (n) => ({ namespaces: [`preview-${n}-*`] }),
    (n) => ({ users: [`user-${n}`], groups: [`group-${n}`] }),
    (n) => ({ objectSelector: { matchLabels: { app: `app-${n}` } } }),
    (n) => ({ namespaceSelector: { matchLabels: { team: `team-${n}` } } }),
  ];
  const all = Array.from({ length: 199 }, (_, n) => matches[n % matches.length](n));
  return [...all, { namespaces: ['sts'] }].map((match) => ({
    match,
    expires: '2099-01-01',
    rules: { 'grace-period-limits': { maxSeconds: 90000 } },
  }));
}

export default async function webhook() {
  if (missing(['kube-apiserver', 'opa'])) throw new Error(`This benchmark ${missing(['kube-apiserver', 'opa'])}`);
  const lab = await Lab.start({ controllers: false });
  await lab.namespace('sts');
  const [bare, opa, plain, loaded] = await Promise.all([
    startBare(lab),
    startOpa(lab),
    startOurs(lab, { mode: 'enforce' }),
    startOurs(lab, { mode: 'enforce', overrides: overrides() }),
  ]);
  // As recorded it comes from a controller, which no rule would be run for.
  const review = (more) => recorded('pod-create-by-statefulset', { userInfo: { username: 'alice' }, ...more });
  const targets = [
    ['bare Node', bare, '/'],
    ['OPA', opa, '/'],
    ['`/validate`', plain, '/validate'],
    ['`/mutate`', plain, '/mutate'],
    ['`/validate`, 200 overrides', loaded, '/validate'],
    ['`/mutate`, 200 overrides', loaded, '/mutate'],
  ].map(([name, server, path]) => ({ name, server, path, rounds: [] }));

  for (const { name, server, path } of targets.filter(
    (target) => target.server !== bare && target.path !== '/mutate',
  )) {
    const { body } = await post(
      server,
      path,
      review({ object: { metadata: { ownerReferences: [] }, spec: { terminationGracePeriodSeconds: 604800 } } }),
    );
    if (body.response.allowed) throw new Error(`${name} does not run the grace check`);
  }
  const memory = [['Idle', peakMiB(plain)]];
  for (let round = -WARM_UP; round < ROUNDS; round++) {
    for (const { server, path, rounds } of round % 2 ? targets.toReversed() : targets) {
      const result = await load(server, path, JSON.stringify(review()), LOAD);
      if (round >= 0) rounds.push(result);
    }
  }
  memory.push(['After the load above', peakMiB(plain)]);
  const annotations = { big: '<'.repeat(3_000_000) };
  const largest = escapedAsGo(review({ object: { metadata: { annotations } } }));
  const answers = await Promise.all(Array.from({ length: 16 }, () => post(plain, '/validate', largest)));
  if (answers.some(({ status }) => status !== 200)) throw new Error('a large review was refused');
  memory.push(['After 16 reviews of 18 MB at once', peakMiB(plain)]);
  await Promise.all([bare, opa, plain, loaded, lab].map((each) => each.stop()));

  const against = (target, rival) =>
    median(target.rounds.map(({ rate }, round) => rate / rival.rounds[round].rate)).toFixed(2);
  printTable(
    ['Server', 'Reviews a second', 'Of bare Node', 'Times OPA', 'p99, ms'],
    targets.map((target) => {
      const { rounds } = target;
      const p99 = percentile(
        rounds.flatMap(({ latencies }) => latencies),
        0.99,
      );
      return [
        target.name,
        whole(median(rounds.map(({ rate }) => rate))),
        against(target, targets[0]),
        against(target, targets[1]),
        p99.toFixed(1),
      ];
    }),
  );
  console.log();
  printTable(
    ['`serve`', 'Peak resident, MiB'],
    memory.map(([when, peak]) => [when, whole(peak)]),
  );
}
