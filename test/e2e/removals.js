// Holds the API server's record of deletes against the guest's record of processes. Both are timed by the host's clock.
import assert from 'node:assert/strict';
import { WATCHDOG } from './rig.js';

export const KUBELET = 'system:node:node1';

/** The calls on single pods that this user made with success, oldest first: `{ namespace, name, at }`. */
export function podCalls(lab, verb, user) {
  return lab
    .auditLog()
    .filter(({ objectRef }) => objectRef?.resource === 'pods' && objectRef.name)
    .filter((entry) => entry.verb === verb && entry.user.username === user && entry.responseStatus.code === 200)
    .map(({ objectRef: { namespace, name }, requestReceivedTimestamp }) => ({
      namespace,
      name,
      at: Date.parse(requestReceivedTimestamp),
    }));
}

/**
 * Throws unless the last sample before `at`, and every one since, shows no process of the pod. A sample reaches the host
 * after it was taken, so a delay can only make this fail. A hung runtime cannot stop the sandbox, so `exceptPause` allows
 * its one sleeping process.
 */
export function assertStoppedBy(samples, uid, at, { exceptPause = false } = {}) {
  const alive = ({ pods }) => (exceptPause ? pods.get(uid)?.replace('s', '') : pods.get(uid));
  const before = samples.findLastIndex((sample) => sample.at <= at);
  assert(before >= 0, 'the guest gave no sample before the removal');
  assert(samples[before].off || before < samples.length - 1, 'the guest has given no sample since the removal');
  const lastAlive = samples.findLastIndex(alive);
  const states = samples.slice(before).find(alive)?.pods.get(uid);
  assert(lastAlive < before, `a process was alive at the removal (process states ${states})`);
  if (lastAlive < 0) return 'no process of it was ever seen';
  const how = samples[lastAlive + 1].off ? 'the power was cut' : 'its last process was seen';
  return `${how} ${((at - samples[lastAlive].at) / 1000).toFixed(0)}s earlier`;
}

/** Checks every delete that the watchdog made, whether or not a scenario expected it. */
export async function auditRemovals({ lab, dog, machine }, tally) {
  const deletes = podCalls(lab, 'delete', WATCHDOG);
  const logged = dog.lines('removed');
  const label = ({ namespace, name }) => `${namespace}/${name}`;
  await tally.step('removals', "the audit log and the watchdog's log name the same pods", () => {
    assert.deepEqual(deletes.map(label), logged.map(label));
    return String(deletes.length);
  });
  for (const [index, { at }] of deletes.entries()) {
    const { uid, cause, proof } = logged[index];
    await tally.section('removals', () =>
      tally.step('removals', `nothing of ${label(logged[index])} was alive [${cause}, by ${proof}]`, () =>
        assertStoppedBy(machine.samples, uid, at, { exceptPause: proof === 'node-report' }),
      ),
    );
  }
}
