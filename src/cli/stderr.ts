import { mask } from '../util/mask/mask.ts';
import { sanitize } from '../util/text.ts';

/** One line on standard error. */
export function warn(line: string): void {
  console.error(`graceguard: ${sanitize(mask(line))}`);
}
