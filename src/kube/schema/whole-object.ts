import type { KubeObject, Metadata } from '../kinds.ts';

/**
 * An object with every field that the API server sent, unmasked, for a backup. An integer past 2^53 is a bigint.
 * Never print one: it may be a Secret.
 */
export interface WholeObject extends KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata & { readonly managedFields?: readonly { readonly subresource?: string }[] };
  readonly spec?: Readonly<Record<string, unknown>>;
  readonly status?: Readonly<Record<string, unknown>>;
  readonly data?: Readonly<Record<string, unknown>>;
  readonly type?: unknown;
}

/** Only what names the object, which is safe to print. */
export function nameOnly({ apiVersion, kind, metadata: { namespace, name } }: KubeObject, uid?: string): KubeObject {
  return { apiVersion, kind, metadata: { namespace, name, uid } };
}
