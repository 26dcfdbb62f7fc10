import { getHeapSpaceStatistics } from 'node:v8';
import t from 'tap';
import { shrinkHeap } from '#src/daemon/settle.js';

const youngSize = () => getHeapSpaceStatistics().find((space) => space.space_name === 'new_space').space_size;

t.test('the young generation that a start has grown is given back', async (t) => {
  const kept = Array.from({ length: 1_000_000 }, (_, index) => ({ index }));
  const grown = youngSize();
  kept.length = 0;
  await shrinkHeap();
  t.ok(youngSize() < grown / 2, `${youngSize()} bytes, from ${grown}`);
});
