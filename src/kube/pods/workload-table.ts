import type { Labels } from '../../util/prune.ts';
import { groupOf } from '../kinds.ts';
import { OPERATORS } from './operators.ts';

/** An entry of the policy's `workloads`. A path is keys with dots between them. */
export interface WorkloadEntry {
  readonly group: string;
  readonly kind: string;
  /** The plural, as in the API's paths. */
  readonly resource: string;
  readonly exclusive?: boolean;
  /** Where the object keeps a PodTemplateSpec. */
  readonly podTemplate?: string;
  /** Where it keeps its pods' grace, in seconds. This comes before the template's own. */
  readonly gracePeriod?: string;
}

export interface WorkloadKind extends WorkloadEntry {
  readonly exclusive: boolean;
  /** The policy lists it. A kind that only the built-in table has is never denied. */
  readonly listed: boolean;
  /** The policy itself says `exclusive: true`, which outranks what a Deployment or a Job in between allows. */
  readonly pinned?: boolean;
  /** The operator adds to the grace, or takes 0 for its default, so its pods never get 0. */
  readonly neverZero?: boolean;
  /** Its spec cannot change, so its updates need no judging. */
  readonly immutable?: boolean;
  /** The labels of pods that its own pod makes and owns, and that may overlap. */
  readonly workers?: Labels;
}

/** Undefined for a kind whose objects do not say what grace their pods get. */
export function gracePathOf({ gracePeriod, podTemplate }: WorkloadEntry): string | undefined {
  return gracePeriod ?? (podTemplate && `${podTemplate}.spec.terminationGracePeriodSeconds`);
}

/** The built-in table, with the policy's entries over it. A key that an entry leaves out keeps its built-in value. */
export class WorkloadTable {
  readonly all: readonly WorkloadKind[];
  readonly #byKind: Map<string, WorkloadKind>;
  readonly #byResource: Map<string, WorkloadKind>;

  constructor(entries: readonly WorkloadEntry[] = []) {
    this.#byKind = new Map(OPERATORS.map((row) => [`${row.kind}.${row.group}`, row]));
    for (const entry of entries) {
      const key = `${entry.kind}.${entry.group}`;
      const pinned = entry.exclusive === true;
      this.#byKind.set(key, { exclusive: true, ...this.#byKind.get(key), ...entry, listed: true, pinned });
    }
    this.all = [...this.#byKind.values()];
    this.#byResource = new Map(this.all.map((row) => [`${row.resource}.${row.group}`, row]));
  }

  /** The row of an object, or of an owner reference. */
  of({ apiVersion, kind }: { readonly apiVersion?: unknown; readonly kind?: unknown }): WorkloadKind | undefined {
    return typeof apiVersion === 'string' ? this.#byKind.get(`${kind}.${groupOf(apiVersion)}`) : undefined;
  }

  /** The row of what a request acts on, through a subresource or not. */
  forRequest({ group, resource }: { readonly group: string; readonly resource: string }): WorkloadKind | undefined {
    return group.includes('.') ? this.#byResource.get(`${resource.split('/')[0]}.${group}`) : undefined;
  }
}
