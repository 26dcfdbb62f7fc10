// For `node --import`: ends standard error with what the process used, as one line of JSON.
// With --expose-gc it also samples the heap that is still in use after a collection, which slows it down.
import { writeSync } from 'node:fs';

const MEBIBYTE = 2 ** 20;
let liveHeap = 0;

function sample() {
  globalThis.gc();
  liveHeap = Math.max(liveHeap, process.memoryUsage().heapUsed / MEBIBYTE);
}

if (globalThis.gc) setInterval(sample, 100).unref();

process.on('exit', () => {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  const cpu = (userCPUTime + systemCPUTime) / 1000;
  writeSync(2, `\n${JSON.stringify({ resident: (maxRSS * 1024) / MEBIBYTE, cpu, liveHeap })}`);
});
