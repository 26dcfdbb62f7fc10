import pMap from 'p-map';
import type { Api } from '../../cluster/client/api.ts';
import { selfMay } from '../../cluster/client/inspection.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import { groupOf, type ResourceType, resourceTypeOf, type TypeRef } from '../../kube/kinds.ts';
import { type ClusterView, observed, type Unknown } from '../../kube/view.ts';

export interface Gap {
  readonly resource: string;
  readonly reason: string;
}

/**
 * Why a kind was read, from the least to the most that depends on it.
 * - `search`: for stuck objects, among all the kinds that the caller may list.
 * - `detail`: to explain a finding, or to list the exceptions.
 * - `verdict`: it could hold a denial or a stuck object.
 * - `subject`: pods and workloads. Without them there is no audit.
 */
const PURPOSES = ['search', 'detail', 'verdict', 'subject'] as const;
export type Purpose = (typeof PURPOSES)[number];

interface FailedRead {
  readonly type: ResourceType;
  readonly namespace: string | undefined;
  readonly verb: 'get' | 'list';
  readonly purpose: Purpose;
  readonly reason: string;
  readonly forbidden: boolean;
}

export interface Coverage {
  readonly unread: readonly Gap[];
  /** Those of `unread` that were only to be searched for stuck objects, and that RBAC keeps from the caller. */
  readonly outOfScope: readonly string[];
  /** Unread resources that could hide a denial or a stuck object. */
  readonly blind: readonly string[];
  /** Whether the audit fails even if it found something. */
  readonly failed: boolean;
}

const rankOf = ({ purpose }: Pick<FailedRead, 'purpose'>): number => PURPOSES.indexOf(purpose);

function nameOf({ type, purpose }: FailedRead): string {
  if (type.kind === 'APIResource') return 'API discovery';
  return purpose === 'search' ? qualifiedResource(type) : type.resource;
}

/** A proxy or a failing authorizer also answers 403. Only RBAC's own word puts a kind outside the audit. */
async function isRefusedByRbac(api: Api, { type, namespace, verb, forbidden }: FailedRead): Promise<boolean> {
  const { apiVersion, resource, namespaced } = type;
  const access = { verb, group: groupOf(apiVersion), resource, namespace: namespaced ? namespace : undefined };
  return (
    forbidden && type.kind !== 'APIResource' && !(await selfMay(api, { ...access, name: undefined }).catch(() => true))
  );
}

/** What an audit could not read. A rule stays silent where a lookup fails, which must not pass for a clean cluster. */
export class Gaps {
  readonly #failures = new Map<string, FailedRead>();

  add(
    ref: TypeRef,
    { code, reason, down }: Unknown<unknown>,
    purpose: Purpose,
    { namespace, name }: { readonly namespace?: string | undefined; readonly name?: string | undefined },
  ): void {
    // A metrics API stores no objects, so none can be stuck there.
    if (code === 'omitted' || down?.every((version) => /(^|\.)metrics\.k8s\.io\//.test(version))) return;
    const type = resourceTypeOf(ref);
    const verb = name === undefined ? 'list' : 'get';
    const read: FailedRead = { type, namespace, verb, purpose, reason, forbidden: code === 'forbidden' };
    const key = qualifiedResource(type);
    const known = this.#failures.get(key) ?? read;
    // One entry for each kind: a fault outranks a refusal, and the most important purpose is kept.
    const worst = known.forbidden && !read.forbidden ? read : known;
    this.#failures.set(key, { ...worst, purpose: rankOf(read) > rankOf(known) ? purpose : known.purpose });
  }

  /** The same view, with its failures noted here. */
  watch(view: ClusterView, purpose: Purpose): ClusterView {
    return observed(view, (answer, question) => {
      if (answer.state === 'unknown') this.add(question.type, answer, purpose, question);
    });
  }

  reasonFor(ref: TypeRef): string | undefined {
    return this.#failures.get(qualifiedResource(resourceTypeOf(ref)))?.reason;
  }

  /** `needsDetail`: a denial turned on a lookup, so the details are part of the verdict. */
  async coverage(api: Api, needsDetail: boolean): Promise<Coverage> {
    const reads = [...this.#failures.values()].sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
    const isOptional = ({ purpose }: FailedRead): boolean =>
      purpose === 'search' || (purpose === 'detail' && !needsDetail);
    const excused = await pMap(reads, (read) => isOptional(read) && isRefusedByRbac(api, read), { concurrency: 8 });
    return {
      unread: reads.map((read) => ({ resource: nameOf(read), reason: read.reason })),
      outOfScope: reads.filter(({ purpose }, index) => purpose === 'search' && excused[index]).map(nameOf),
      blind: reads.filter((_, index) => !excused[index]).map(nameOf),
      failed: reads.some(({ purpose, forbidden }) => purpose === 'subject' || (!forbidden && purpose !== 'search')),
    };
  }
}
