import { createInterface } from 'node:readline';
import { clusterName } from '../../kube/connection-flags.ts';
import { UserError } from '../../util/errors.ts';
import { sanitize } from '../../util/text.ts';

/** Asks on the terminal, and names the cluster. `purpose` completes "To ..., pass --yes", for when there is none. */
export async function confirmed(question: string, purpose: string): Promise<boolean> {
  const cluster = sanitize(clusterName() ?? 'no cluster');
  if (!process.stdin.isTTY)
    throw new UserError(`there is no terminal to confirm on. To ${purpose}, pass --yes. This would change ${cluster}.`);
  process.stderr.write(`This changes ${cluster}. ${question} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(value.trim());
}
