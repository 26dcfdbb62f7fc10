// What `inspect` and `agent` share.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { UserError } from '../../util/errors.ts';
import { HOUR, SECOND } from '../../util/time.ts';
import { duration } from '../flags.ts';

export function nodeName(text: string): string {
  if (/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('Give the name that kubectl get nodes shows.');
}

export function positiveDuration(text: string): number {
  const milliseconds = duration(text);
  if (milliseconds >= SECOND && milliseconds <= HOUR) return milliseconds;
  throw new InvalidArgumentError('Give a duration from 1s to 1h.');
}

/** Gives the absolute path. */
export function checkRoot(root: string): string {
  if (existsSync(join(root, 'proc'))) return resolve(root);
  throw new UserError(
    `${join(root, 'proc')} does not exist. Run this on a Linux node, or give --root an unpacked capture.`,
  );
}
