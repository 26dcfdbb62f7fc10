import { readFileSync } from 'node:fs';

export function percentile(values, fraction) {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))];
}

export const median = (values) => percentile(values, 0.5);

export const whole = (value) => Math.round(value).toLocaleString('en-US');

/** The kernel's own high-water mark, which no sampling can miss. Linux only. */
export function peakMiB({ child }) {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024;
}

export function printTable(head, rows) {
  for (const cells of [head, head.map(() => '---'), ...rows])
    console.log(`| ${head.map((_, at) => cells[at] ?? '').join(' | ')} |`);
}
