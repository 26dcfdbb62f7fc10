import type { Api } from '../../cluster/client/api.ts';
import { type Access, describeAccess, selfMay } from '../../cluster/client/inspection.ts';
import { groupOf, resourceTypeOf, type TypeRef } from '../../kube/kinds.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { groupBy, uniqueBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';

const MAX_NAMES = 3;

/** With no namespace, the permission is needed in all of them. */
export function rbacFor(
  verbs: readonly string[],
  type: TypeRef,
  { namespace, name, subresource }: Partial<Access> = {},
): Access[] {
  const { apiVersion, resource } = resourceTypeOf(type);
  return verbs.map((verb) => ({ verb, group: groupOf(apiVersion), resource, subresource, namespace, name }));
}

function keyOf(access: Access): string {
  return `${access.group} ${describeAccess(access)}`;
}

/** A role seldom lists names, so one question without a name usually answers for every object of a kind. */
async function lackingAmong(api: Api, alike: readonly Access[]): Promise<Access[]> {
  const general = { ...(alike[0] as Access), name: undefined };
  if (await selfMay(api, general)) return [];
  const lacking: Access[] = [];
  for (const access of alike) {
    if (access.name === undefined) return [access];
    if (!(await selfMay(api, access))) lacking.push(access);
    // The rest are surely missing too, and one rule without names grants them all.
    if (lacking.length > MAX_NAMES) return [general];
  }
  return lacking;
}

/** Asks the API server about each permission, so that a missing one is found before the first write. */
export async function missingRbac(api: Api, rbac: readonly Access[]): Promise<Refusal | undefined> {
  const groups = groupBy(uniqueBy(rbac, keyOf), (access) => keyOf({ ...access, name: undefined }));
  const lacking = await flatMapAsync(groups.values(), (alike) => lackingAmong(api, alike));
  if (lacking.length === 0) return undefined;
  return { code: 'forbidden', text: `RBAC does not let you ${lacking.map(describeAccess).join(', ')}.` };
}
