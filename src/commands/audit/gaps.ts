import type { Gap } from '../../impact/types.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import { type Kind, kindKey, resourceTypeOf, type TypeRef } from '../../kube/kinds.ts';
import { type ClusterView, observed, type Unknown } from '../../kube/view.ts';

/**
 * Why a kind was read, from the least to the most that depends on it.
 * - `exceptions`: only to list the allow and hold annotations.
 * - `search`: for stuck objects, among all kinds.
 * - `verdict`: it could hide a finding or a stuck object.
 * - `subject`: pods and workloads. Without them there is no audit.
 */
const PURPOSES = ['exceptions', 'search', 'verdict', 'subject'] as const;
export type Purpose = (typeof PURPOSES)[number];

type Failure = Pick<Gap, 'resource' | 'reason' | 'code'> & { readonly purpose: Purpose };

const rankOf = (purpose: Purpose): number => PURPOSES.indexOf(purpose);

export interface Coverage {
  readonly unread: readonly Pick<Gap, 'resource' | 'reason'>[];
  /** Unread resources that could hide a finding or a stuck object, the most important first. */
  readonly blind: readonly string[];
  /** Whether the audit fails even if it found something. */
  readonly failed: boolean;
}

/** What an audit could not read. A rule finds nothing if its lookup fails, and that is not a clean result. */
export class Gaps {
  /** One entry for each kind: an error outranks a 403, and the most important purpose is kept. */
  readonly #failures = new Map<string, Failure>();

  add(ref: TypeRef, failure: Unknown<unknown>, wanted: Purpose): void {
    // A metrics API stores no objects, so none can be stuck there.
    if (failure.code === 'omitted' || failure.down?.every((version) => /(^|\.)metrics\.k8s\.io\//.test(version)))
      return;
    const known = this.#failures.get(kindKey(ref));
    const { code, reason } = !known || known.code === 'forbidden' ? failure : known;
    const purpose = known && rankOf(known.purpose) > rankOf(wanted) ? known.purpose : wanted;
    const type = resourceTypeOf(ref);
    const name = purpose === 'search' ? qualifiedResource(type) : type.resource;
    const resource = ref === 'APIResource' ? 'API discovery' : name;
    this.#failures.set(kindKey(ref), { code, reason, resource, purpose });
  }

  /** The same view, with its failures noted here. */
  watch(view: ClusterView, purpose: Purpose): ClusterView {
    return observed(view, (answer, { type }) => answer.state === 'unknown' && this.add(type, answer, purpose));
  }

  reasonFor(kind: Kind): string | undefined {
    return this.#failures.get(kind)?.reason;
  }

  coverage(): Coverage {
    const reads = [...this.#failures.values()].sort((a, b) => a.resource.localeCompare(b.resource));
    return {
      unread: reads.map(({ resource, reason }) => ({ resource, reason })),
      blind: reads
        .filter(({ purpose }) => purpose !== 'exceptions')
        .sort((a, b) => rankOf(b.purpose) - rankOf(a.purpose))
        .map(({ resource }) => resource),
      failed: reads.some(
        ({ purpose, code }) => purpose === 'subject' || (code !== 'forbidden' && purpose !== 'search'),
      ),
    };
  }
}
