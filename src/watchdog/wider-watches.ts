// Watches for kinds that are only reported, never removed. RBAC may not allow them.
import { TerminatingWatch, type WatchOptions } from '../cluster/client/watch.ts';
import { liveView } from '../cluster/views/live.ts';
import { qualifiedResource, typeIn } from '../kube/discovery.ts';
import { groupOf, kindKey, type ResourceType, readObject, type TypeRef } from '../kube/kinds.ts';
import { mustBeEmptied } from '../kube/nodes/eviction.ts';
import { itemsIn } from '../kube/view.ts';
import { Repeats } from '../util/repeats.ts';
import type { WatchdogOptions } from './context.ts';
import { RETRY_REFUSED } from './sweep-view.ts';

const BUILT_IN = ['Node', 'PersistentVolume', 'VolumeAttachment', 'CustomResourceDefinition'] as const;
/** In rechecks. A CRD may be installed, removed or given another version at any time. */
const REDISCOVER = 4;

function isNamed(type: ResourceType, name: string): boolean {
  return name === qualifiedResource(type) || name === `*.${groupOf(type.apiVersion)}`;
}

export class WiderWatches {
  customTypes: readonly ResourceType[] = [];
  readonly #options: WatchdogOptions;
  readonly #running = new Map<string, { type: TypeRef; watch: TerminatingWatch; stop: AbortController }>();
  readonly #repeats = new Repeats();
  #discovered = false;

  constructor(options: WatchdogOptions) {
    this.#options = options;
  }

  get watches(): TerminatingWatch[] {
    return [...this.#running.values()].map(({ watch }) => watch);
  }

  get kinds(): string[] {
    return [...this.#running.keys()];
  }

  get settled(): boolean {
    return this.#discovered && this.watches.every(({ settled }) => settled);
  }

  /** Ends only when the signal is aborted. */
  async run(signal: AbortSignal): Promise<void> {
    const { api, recheck, readCustomResources } = this.#options;
    this.#watch(BUILT_IN);
    while (!signal.aborted) {
      if (readCustomResources) await this.#discover(readCustomResources, signal);
      else this.#discovered = true;
      this.#watch([...BUILT_IN, ...this.customTypes]);
      await api.clock.sleep(REDISCOVER * recheck, signal);
    }
    this.#watch([]);
  }

  async #discover(names: readonly string[], signal: AbortSignal): Promise<void> {
    const { api, log } = this.#options;
    const list = await liveView(api, { signal }).list('APIResource');
    const served = itemsIn(list).map(typeIn);
    // A group that did not answer may still be there.
    const kept = list.state === 'found' ? [] : this.customTypes;
    const named = [...kept, ...served].filter((type) => names.some((name) => isNamed(type, name)));
    this.customTypes = [...new Map(named.map((type) => [kindKey(type), type])).values()];
    this.#discovered ||= served.length > 0;
    const missing = names.filter((name) => !named.some((type) => isNamed(type, name)));
    if (missing.length > 0 && served.length > 0)
      log[this.#repeats.levelFor(missing.join())]({ resources: missing }, 'custom resources are not served');
  }

  #watch(types: readonly TypeRef[]): void {
    const { api, log, recheck } = this.#options;
    const wanted = new Map(types.map((type) => [kindKey(type), type]));
    for (const [key, { type, stop }] of this.#running) {
      if (JSON.stringify(wanted.get(key)) === JSON.stringify(type)) continue;
      stop.abort();
      this.#running.delete(key);
    }
    for (const [key, type] of wanted) {
      if (this.#running.has(key)) continue;
      const options: WatchOptions = {
        retryRefused: RETRY_REFUSED * recheck,
        ...(key === 'Node' && { keeps: (raw: unknown) => mustBeEmptied(readObject('Node', raw)) }),
      };
      const [watch, stop] = [new TerminatingWatch(api, type, log, options), new AbortController()];
      this.#running.set(key, { type, watch, stop });
      void watch.run(stop.signal);
    }
  }
}
