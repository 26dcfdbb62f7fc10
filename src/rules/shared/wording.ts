import type { Request } from '../../kube/admission/request.ts';
import { nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl, pluginCommand } from '../../kube/kubectl.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { unique } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import type { Aside, Problem } from '../rule.ts';

export type Named = Pick<Request, 'namespace' | 'name'>;

/** `(db-0, db-1; PVCs data-db-0, data-db-1)`, or nothing where no pod is known. */
export function podsAndClaims(pods: readonly Pod[], aside: Aside): string {
  const claims = unique(pods.flatMap(claimNamesOf));
  return aside(pods.map(nameOf), claims.length > 0 ? `PVCs ${listNames(claims)}` : undefined);
}

/** The command that keeps a StatefulSet's PVCs, whether it is scaled down or deleted. */
export function retainClaimsCommand(
  { namespace, name }: Named,
  when: { whenScaled: 'Retain'; whenDeleted?: 'Retain' },
): string {
  const patch = JSON.stringify({ spec: { persistentVolumeClaimRetentionPolicy: when } });
  return kubectl(namespace, 'patch', 'sts', name, '-p', patch);
}

export function toKeepData(command: string): Pick<Problem, 'fix' | 'lateFix'> {
  return { fix: `To keep the data, first run: ${command}`, lateFix: `To keep the data, run now: ${command}` };
}

export function orTeardown(namespace: string | undefined, target: string): string {
  return `Or delete in a safe order: ${pluginCommand(namespace, 'teardown', target)}`;
}
