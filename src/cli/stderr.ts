import { mask } from '../util/mask/mask.ts';
import { sanitize } from '../util/text.ts';

export function warn(line: string): void {
  console.error(`graceguard: ${sanitize(mask(line))}`);
}
