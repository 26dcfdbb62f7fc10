import t from 'tap';
import { isMassOutage } from '#src/gate/decisions/outage.js';
import { RemovalRateLimit } from '#src/gate/decisions/rate-limit.js';
import { graceguard } from '#test/support/cli.js';

t.test('a mass outage is over a fifth of the nodes, and more than one', async (t) => {
  const verdicts = [
    [1, 1],
    [2, 10],
    [2, 9],
    [1000, 5000],
    [1001, 5000],
  ].map(([notReady, total]) => isMassOutage({ notReady, total }));
  t.same(verdicts, [false, false, true, false, true]);
});

t.test('the watchdog does not start on bad flags, or with no cluster of its own', async (t) => {
  for (const [args, stderr] of [
    [[], /needs a cluster.*--kubeconfig/],
    [['--lease-duration=1s'], /at least 2s/],
    [['--api-qps=0'], /at least 5/],
  ])
    t.match(await graceguard(['watchdog', ...args]), { code: 2, stderr });
});

t.test('the rate limit spaces removals evenly, saves nothing up, and keeps dry runs apart', async (t) => {
  let time = 0;
  const budget = new RemovalRateLimit({
    monotonic: () => time,
    sleep: async (milliseconds) => {
      time += milliseconds;
    },
  });
  const removedAt = async (seconds, dryRun = false) => {
    time = seconds * 1000;
    if (!(await budget.awaitTurn({ maxPerMinute: 10, dryRun }))) return undefined;
    budget.spend({ dryRun });
    return time / 1000;
  };
  t.strictSame(
    [
      await removedAt(0),
      await removedAt(5.5),
      await removedAt(7),
      await removedAt(7, true),
      await removedAt(600),
      await removedAt(601),
    ],
    [undefined, 6, undefined, 7, 600, undefined],
  );
});
