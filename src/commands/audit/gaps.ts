import { qualifiedResource } from '../../kube/discovery.ts';
import { type ResourceType, resourceTypeOf, type TypeRef } from '../../kube/kinds.ts';
import { type ClusterView, observed, type Unknown } from '../../kube/view.ts';

export interface Gap {
  readonly resource: string;
  readonly reason: string;
}

/**
 * Why a kind was read, from the least to the most that depends on it.
 * - `exceptions`: only to list the allow and hold annotations.
 * - `search`: for stuck objects, among all kinds.
 * - `verdict`: it could hide a finding or a stuck object.
 * - `subject`: pods and workloads. Without them there is no audit.
 */
const PURPOSES = ['exceptions', 'search', 'verdict', 'subject'] as const;
export type Purpose = (typeof PURPOSES)[number];

interface FailedRead {
  readonly type: ResourceType;
  readonly purpose: Purpose;
  readonly reason: string;
  readonly forbidden: boolean;
}

interface Coverage {
  readonly unread: readonly Gap[];
  /** Unread resources that could hide a finding or a stuck object, the most important first. */
  readonly blind: readonly string[];
  /** Whether the audit fails even if it found something. */
  readonly failed: boolean;
}

const rankOf = ({ purpose }: Pick<FailedRead, 'purpose'>): number => PURPOSES.indexOf(purpose);

function nameOf({ type, purpose }: FailedRead): string {
  if (type.kind === 'APIResource') return 'API discovery';
  return purpose === 'search' ? qualifiedResource(type) : type.resource;
}

/** What an audit could not read. A rule finds nothing if its lookup fails, and that is not a clean result. */
export class Gaps {
  readonly #failures = new Map<string, FailedRead>();

  add(ref: TypeRef, { code, reason, down }: Unknown<unknown>, purpose: Purpose): void {
    // A metrics API stores no objects, so none can be stuck there.
    if (code === 'omitted' || down?.every((version) => /(^|\.)metrics\.k8s\.io\//.test(version))) return;
    const type = resourceTypeOf(ref);
    const read: FailedRead = { type, purpose, reason, forbidden: code === 'forbidden' };
    const key = qualifiedResource(type);
    const known = this.#failures.get(key) ?? read;
    // One entry for each kind: an error outranks a 403, and the most important purpose is kept.
    const worst = known.forbidden && !read.forbidden ? read : known;
    this.#failures.set(key, { ...worst, purpose: rankOf(read) > rankOf(known) ? purpose : known.purpose });
  }

  /** The same view, with its failures noted here. */
  watch(view: ClusterView, purpose: Purpose): ClusterView {
    return observed(view, (answer, question) => {
      if (answer.state === 'unknown') this.add(question.type, answer, purpose);
    });
  }

  reasonFor(ref: TypeRef): string | undefined {
    return this.#failures.get(qualifiedResource(resourceTypeOf(ref)))?.reason;
  }

  coverage(): Coverage {
    const reads = [...this.#failures.values()].sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
    return {
      unread: reads.map((read) => ({ resource: nameOf(read), reason: read.reason })),
      blind: reads
        .filter(({ purpose }) => purpose !== 'exceptions')
        .sort((a, b) => rankOf(b) - rankOf(a))
        .map(nameOf),
      failed: reads.some(({ purpose, forbidden }) => purpose === 'subject' || (!forbidden && purpose !== 'search')),
    };
  }
}
