import { createHash } from 'node:crypto';
import type { Mode } from '../model/finding.ts';
import type { User } from '../model/request.ts';
import { selects } from '../model/selector.ts';
import type { Labels } from '../model/shape.ts';
import { parseExpiry } from '../model/time.ts';
import { BUILT_IN_AUTOMATION } from './callers.ts';
import { type Layer, merge, type Override, type PolicyFile } from './format.ts';
import {
  callerMatcher,
  type Matcher,
  namespaceMatcher,
  needsNamespaceLabels,
  type Subject,
  subjectMatcher,
} from './match.ts';
import { type Settings, settingsOf } from './settings.ts';

const MOST_CACHED = 4096;
const NONE: readonly Layer[] = [];

interface CompiledOverride {
  readonly index: number;
  readonly layer: Override;
  readonly expiresAt: number;
  readonly inNamespace: (namespace: string | undefined) => boolean;
  readonly matches: Matcher;
  /** The part of the match that is on the namespace's labels. */
  readonly selectsNamespace: (labels: Labels) => boolean;
}

interface Candidates {
  readonly byName: readonly CompiledOverride[];
  labels: Labels | undefined;
  byLabels: readonly CompiledOverride[];
}

export interface Resolution {
  readonly settings: Settings;
  /** Overrides that may apply, left out because their selectors need labels that are not known. */
  readonly undecided: readonly Layer[];
}

function remember<K, V>(cache: Map<K, V>, key: K, make: () => V): V {
  const known = cache.get(key);
  if (known !== undefined) return known;
  if (cache.size >= MOST_CACHED) cache.clear();
  const made = make();
  cache.set(key, made);
  return made;
}

/** A valid policy, ready to be applied. */
export class Policy {
  readonly file: PolicyFile;
  /** What applies where no override does. */
  readonly base: Settings;
  /** Changes when the content does. */
  readonly digest: string;
  readonly needsNamespaceLabels: boolean;
  readonly isAutomation: (user: User) => boolean;
  readonly #overrides: readonly CompiledOverride[];
  readonly #forced: Layer;
  readonly #byNamespace = new Map<string | undefined, Candidates>();
  readonly #settings = new Map<string, Settings>();

  /** `mode` replaces the file's. As `audit` it is a promise to change nothing, so it beats everything in the file. */
  constructor(file: PolicyFile = {}, mode?: Mode) {
    const { overrides = [], automation = {} } = file;
    this.file = mode ? { ...file, mode } : file;
    this.#forced = mode === 'audit' ? { mode, events: false, watchdog: { dryRun: true } } : {};
    this.base = this.#merged([]);
    this.digest = createHash('sha256').update(JSON.stringify(this.file)).digest('hex').slice(0, 12);
    this.needsNamespaceLabels = overrides.some(({ match }) => needsNamespaceLabels(match));
    this.isAutomation = callerMatcher({ ...automation, users: [...BUILT_IN_AUTOMATION, ...(automation.users ?? [])] });
    this.#overrides = overrides.map((layer, index) => ({
      index,
      layer,
      expiresAt: parseExpiry(layer.expires) ?? Number.POSITIVE_INFINITY,
      inNamespace: namespaceMatcher(layer.match),
      matches: subjectMatcher(layer.match),
      selectsNamespace: (labels) =>
        !needsNamespaceLabels(layer.match) || selects(layer.match.namespaceSelector ?? {}, labels),
    }));
  }

  resolve(subject: Subject, now: number): Resolution {
    const candidates = this.#candidatesFor(subject);
    const applied: CompiledOverride[] = [];
    let undecided = NONE;
    for (const override of candidates) {
      const answer = now < override.expiresAt && override.matches(subject);
      if (answer) applied.push(override);
      else if (answer === undefined) undecided = [...undecided, override.layer];
    }
    if (applied.length === 0) return { settings: this.base, undecided };
    const key = applied.map(({ index }) => index).join();
    return {
      settings: remember(this.#settings, key, () => this.#merged(applied.map(({ layer }) => layer))),
      undecided,
    };
  }

  /** The overrides that the namespace does not rule out. Its labels are the same object until they are read again. */
  #candidatesFor({ namespace, namespaceLabels }: Subject): readonly CompiledOverride[] {
    const entry = remember(this.#byNamespace, namespace, () => {
      const byName = this.#overrides.filter(({ inNamespace }) => inNamespace(namespace));
      return { byName, labels: undefined, byLabels: byName };
    });
    if (!namespaceLabels) return entry.byName;
    if (entry.labels !== namespaceLabels) {
      entry.labels = namespaceLabels;
      entry.byLabels = entry.byName.filter(({ selectsNamespace }) => selectsNamespace(namespaceLabels));
    }
    return entry.byLabels;
  }

  expiredOverrides(now: number): Override[] {
    return this.#overrides.filter(({ expiresAt }) => now >= expiresAt).map(({ layer }) => layer);
  }

  /** Whether the watchdog is in a dry run whatever overrides apply. */
  isAllDryRun(): boolean {
    return this.base.watchdog.dryRun && this.#overrides.every(({ layer }) => this.#merged([layer]).watchdog.dryRun);
  }

  #merged(layers: readonly Layer[]): Settings {
    return settingsOf([this.file, ...layers, this.#forced].reduce<Layer>((base, layer) => merge(base, layer), {}));
  }
}
