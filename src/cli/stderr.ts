import { systemClock } from '../util/clock.ts';
import { mask } from '../util/mask/mask.ts';
import { sanitize } from '../util/text.ts';
import { SECOND } from '../util/time.ts';

const { stderr } = process;
const ERASE_LINE = '\r\x1b[K';
let nextAt = 0;
let isShown = false;

/** Progress stays quiet for a second on a terminal, and for `elsewhere` in a log. */
export function delayProgress(elsewhere: number): void {
  nextAt = systemClock.monotonic() + (stderr.isTTY ? SECOND : elsewhere);
}
delayProgress(30 * SECOND);

/** Says how a long scan is going: in place on a terminal, and as an occasional line elsewhere. */
export function showProgress(text: string): void {
  if (systemClock.monotonic() < nextAt) return;
  isShown = stderr.isTTY;
  nextAt = systemClock.monotonic() + (isShown ? 100 : 10 * SECOND);
  stderr.write(isShown ? ERASE_LINE + text : `${text}\n`);
}

export function clearProgress(): void {
  if (isShown) stderr.write(ERASE_LINE);
  isShown = false;
}

export function warn(line: string): void {
  clearProgress();
  console.error(`graceguard: ${sanitize(mask(line))}`);
}
