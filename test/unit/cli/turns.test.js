import { setImmediate } from 'node:timers/promises';
import t from 'tap';
import { takingTurns } from '#src/cluster/client/turns.js';

const LONG = 60_000;

/** Each call that has started waits for its entry in `started` to be settled. */
function send(turns, amount, started = []) {
  const call = () => new Promise((resolve, reject) => started.push({ resolve, reject }));
  return { started, answers: Array.from({ length: amount }, () => turns(call)) };
}

t.test('a few calls share two connections, and a failure passes the turn on', async (t) => {
  const { started, answers } = send(takingTurns(LONG), 4);
  await setImmediate();
  t.equal(started.length, 2);
  started[0].reject(new Error('refused'));
  await t.rejects(answers[0], /refused/);
  await setImmediate();
  t.equal(started.length, 3);
  started[1].resolve('pod');
  t.equal(await answers[1], 'pod');
});

t.test('many calls all start at once, and so do later ones', async (t) => {
  const turns = takingTurns(LONG);
  const { started } = send(turns, 7);
  await setImmediate();
  t.equal(started.length, 7);
  send(turns, 3, started);
  await setImmediate();
  t.equal(started.length, 10);
});

t.test('calls that never end do not hold up the next', async (t) => {
  const turns = takingTurns(1);
  send(turns, 2);
  t.equal(await turns(async () => 'node'), 'node');
});
