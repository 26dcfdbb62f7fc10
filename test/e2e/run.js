// Replays the incidents on a real kubelet, and ends with "N passed, N failed". Arguments choose scenarios by name.
import { buildDisk, obstacles } from '#test/lab/machine.js';
import { Drill } from './drill.js';
import { auditRemovals } from './removals.js';
import { Rig } from './rig.js';
import { ROUNDS } from './scenarios/index.js';
import { Tally } from './tally.js';

function refuse(reasons) {
  for (const reason of reasons) console.error(`The real-node suite ${reason}.`);
  console.log('0 passed, 1 failed');
  process.exit(2);
}

const names = ROUNDS.flat(2).map(({ name }) => name);
const given = process.argv.slice(2);
const unknown = given.filter((name) => !names.includes(name));
if (unknown.length > 0) refuse([`has no scenario ${unknown.join(' or ')}; it has ${names.join(', ')}`]);
const lacking = obstacles();
if (lacking.length > 0) refuse(lacking);

const chosen = ({ name }) => given.length === 0 || given.includes(name);
const tally = new Tally();
const rig = new Rig();

async function play(scenario) {
  const drill = new Drill(rig, scenario.name, tally);
  await tally.section(
    scenario.name,
    () => drill.open().then(() => scenario.play(drill)),
    () => drill.describe(),
  );
  await tally.section(scenario.name, () => drill.close());
}

async function playLane(lane) {
  for (const scenario of lane.filter(chosen)) await play(scenario);
}

try {
  await tally.section('setup', async () => {
    await buildDisk();
    await tally.step('setup', 'the node joins, with the webhook and the watchdog running', () => rig.start(names));
    for (const round of ROUNDS) await Promise.all(round.map(playLane));
    await auditRemovals(rig, tally);
  });
} finally {
  await rig.stop();
}
console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exit(tally.failed > 0 ? 1 : 0);
