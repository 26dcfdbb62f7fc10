// Masking takes linear time: for each hostile text, the time for 8 times the length is about 8 times as long.
import { mask } from '#src/util/mask/mask.js';
import { FORMS, HOSTILE, secretOf } from '#test/support/credentials.js';
import { printTable } from './support/figures.js';

const SHORT = 32 * 1024;
const FACTOR = 8;
const ROUNDS = 3;

function millisecondsFor(unit, length) {
  // The first word gets the text past any shortcut for plain words.
  const text = `error: ${unit.repeat(Math.ceil(length / unit.length))}`;
  const times = Array.from({ length: ROUNDS }, () => {
    const start = process.cpuUsage();
    mask(text);
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1000;
  });
  return Math.min(...times);
}

export default async function masking() {
  const units = [...HOSTILE, ...Object.values(FORMS).map((form) => `${form(secretOf(1))} `)];
  const rows = units.map((unit) => {
    const [short, long] = [SHORT, SHORT * FACTOR].map((length) => millisecondsFor(unit, length));
    return { unit, long, ratio: long / short };
  });
  const worstBy = (key) => rows.toSorted((a, b) => b[key] - a[key]).slice(0, 3);
  printTable(
    [
      `Worst of ${units.length} repeated texts`,
      'CPU for 256 KiB, ms',
      `Times 32 KiB (linear is ${FACTOR}, quadratic 64)`,
    ],
    [...new Set([...worstBy('ratio'), ...worstBy('long')])].map(({ unit, long, ratio }) => [
      `\`${JSON.stringify(unit.slice(0, 24))}\``,
      long.toFixed(1),
      ratio.toFixed(1),
    ]),
  );
}
