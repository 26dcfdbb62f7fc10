import { groupOf, KINDS, kindKey, kindOf, readObject, type TypeRef } from '../../kube/kinds.ts';
import { METADATA } from '../../kube/schema/fields.ts';
import type { Policy } from '../../policy/policy.ts';
import { typeNamedBy } from '../../rules/custom/lookups.ts';
import { isPluralOf } from '../../rules/custom/match.ts';
import { type Mismatch, prune } from '../../util/prune.ts';

/** A manifest has neither its plural nor its scope. They come from the policy where it says, or else are guessed. */
export function typeOfManifest(value: Record<string, unknown>, policy: Policy): TypeRef {
  const type = { apiVersion: String(value.apiVersion), kind: String(value.kind) };
  const row = policy.workloads.of(value);
  const known = kindOf(value) ?? (row && { ...type, resource: row.resource, namespaced: true });
  if (known) return known;
  const specs = policy.file.customRules ?? [];
  const lookup = specs
    .flatMap(({ lookups = {} }) => Object.values(lookups))
    .find((each) => kindKey(each) === kindKey(type));
  const [named] = specs
    .flatMap(({ matchConstraints }) => matchConstraints.resourceRules)
    .filter(({ apiGroups }) => apiGroups.includes(groupOf(type.apiVersion)))
    .flatMap(({ resources, scope }) =>
      resources
        .filter((resource) => isPluralOf(type.kind, resource))
        .map((resource) => ({ resource, ...(scope === 'Cluster' && { scope }) })),
    );
  return typeNamedBy({ ...lookup, ...named, ...type });
}

/** The fields that have the wrong type. Reading an object also derives fields, which a manifest does not have. */
export function mismatchesIn(type: TypeRef, value: Record<string, unknown>): Mismatch[] {
  const mismatches: Mismatch[] = [];
  if (typeof type === 'string') prune(value, { metadata: METADATA, ...KINDS[type].shape }, { mismatches });
  else readObject(type, value, { mismatches });
  return mismatches;
}
