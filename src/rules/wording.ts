import { unique } from '../model/collections.ts';
import { nameOf, type Pod } from '../model/kinds.ts';
import { kubectl, some } from '../model/text.ts';
import { claimNamesOf } from '../model/volumes.ts';

/** `db-0, db-1; claims data-db-0, data-db-1` in brackets, or nothing where no pod is known. */
export function podsAndClaims(pods: readonly Pod[]): string {
  const claims = unique(pods.flatMap(claimNamesOf));
  return pods.length > 0 ? ` (${some(pods.map(nameOf))}${claims.length > 0 ? `; claims ${some(claims)}` : ''})` : '';
}

export function drainCommand(nodeName: string): string {
  return kubectl(undefined, 'drain', nodeName, '--ignore-daemonsets');
}
