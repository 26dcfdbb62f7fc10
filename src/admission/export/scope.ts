// The variables of one exported policy, and the policy's settings as CEL that picks among its overrides.
import type { Layer, Match, Override } from '../../policy/format.ts';
import type { Policy } from '../../policy/policy.ts';
import type { RuleSettings, Settings } from '../../policy/settings.ts';
import type { MatchConstraints, NamedExpression } from '../../rules/custom/spec.ts';
import type { Rule, Trigger } from '../../rules/rule.ts';
import { formatTime, parseExpiry } from '../../util/time.ts';
import { all, at, isAmong, isCaller, isSelected, slot, text } from './cel.ts';

export const [TARGET, NAMESPACE, NAME] = ['variables.target', 'variables.ns', 'variables.name'];

export const SLOTS = { namespace: slot(NAMESPACE), name: slot(NAME) };
export const FULL_NAME = `${SLOTS.namespace}/${SLOTS.name}`;

export interface Setting {
  /** Whether an override decides it. */
  readonly isSetBy: (layer: Layer) => unknown;
  /** A whole number, or CEL that gives one. */
  readonly valueIn: (settings: Settings) => number | string;
  /** Which way is the less strict. */
  readonly lax: 'min' | 'max';
}

type RuleKeys<Options> = Options & Omit<RuleSettings, 'options'>;

export interface Verdict {
  /** Cheap, with no variable, and true whenever it could fire. */
  readonly when: string;
  readonly fires: string;
  /** The rule treats this case as mild, or would need a lookup to deny it. */
  readonly mild: string;
  readonly message: string;
  /** Where it has several messages. `fallback` is text, for a message that fails. */
  readonly cases?: readonly { holds: string; message: string; fallback: string; reason: string | undefined }[];
}

/** The part of a rule that needs no lookup. An integration test compares it with the rule. */
export interface CelCheck {
  readonly rule: Rule;
  readonly leavesOut?: string;
  /** The requests that it judges, if not all of the rule's. */
  readonly triggers?: readonly Trigger[];
  /** Those of a custom rule, which has no triggers. */
  readonly constraints?: MatchConstraints;
  readonly conditions?: readonly NamedExpression[];
  verdict(scope: CelScope): Verdict;
}

/** For the names of a rule's variables, where two rules share a policy. */
export function prefixOf({ id }: Pick<Rule, 'id'>): string {
  return id.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** The API server evaluates a variable only if it is used. */
export class CelScope {
  readonly policy: Policy;
  readonly overrides: readonly Override[];
  readonly #variables = new Map<string, string>();

  constructor(policy: Policy, now: number) {
    this.policy = policy;
    const expired = policy.expiredOverrides(now);
    this.overrides = policy.file.overrides?.filter((override) => !expired.includes(override)) ?? [];
    this.define('target', 'object != null ? dyn(object) : dyn(oldObject)');
    this.define('ns', at('request', 'namespace', '""'));
    this.define('name', at(TARGET, 'metadata.name', at(TARGET, 'metadata.generateName', '""')));
  }

  get variables(): { name: string; expression: string }[] {
    return [...this.#variables].map(([name, expression]) => ({ name, expression }));
  }

  define(name: string, expression: string): string {
    if (!this.#variables.has(name)) this.#variables.set(name, expression);
    return `variables.${name}`;
  }

  /** The settings with no override, and under each one. */
  everySettings(overrides = this.overrides): Settings[] {
    return [this.policy.base, ...overrides.map((override) => this.policy.under([override]))];
  }

  /** CEL has no clock. Only the times that are written in the object are known to have passed. */
  hasPassed(time: string): string {
    const created = at(TARGET, 'metadata.creationTimestamp', 'null');
    const written = `${at(TARGET, 'metadata.managedFields', '[]')}.map(m, ${at('m', 'time', 'null')})`;
    const times = this.define('times', `([${created}] + ${written}).filter(t, t != null)`);
    return `${times}.exists(t, timestamp(t) >= ${time})`;
  }

  matches({ namespaces, namespaceSelector, kinds, names, objectSelector, ...callers }: Match): string {
    // A request about a Namespace has no namespaceObject.
    const home = `request.kind.kind == "Namespace" ? ${TARGET} : dyn(namespaceObject)`;
    const labelsOf = (name: string, root: string): string => this.define(name, at(root, 'metadata.labels', '{}'));
    return all(
      (namespaces || namespaceSelector) && `${NAMESPACE} != ""`,
      namespaces && isAmong(NAMESPACE, namespaces),
      kinds && isAmong('request.kind.kind', kinds),
      names && isAmong(NAME, names),
      (callers.users || callers.groups) && isCaller(callers),
      objectSelector && isSelected(labelsOf('labels', TARGET), objectSelector),
      namespaceSelector && isSelected(labelsOf('namespaceLabels', home), namespaceSelector),
    );
  }

  /** Whether the override matches, and is not known to have expired. */
  mayApply(override: Override): string {
    const expiry = parseExpiry(override.expires);
    const inTime = expiry !== undefined && `!${this.hasPassed(`timestamp(${text(formatTime(expiry))})`)}`;
    return this.define(
      `override${this.policy.file.overrides?.indexOf(override)}`,
      all(this.matches(override.match), inTime),
    );
  }

  /** One key of a rule's section in the policy. */
  option<Options, Key extends keyof RuleKeys<Options> & string>(
    rule: Rule<Options>,
    key: Key,
    lax: Setting['lax'],
    toCel: (value: RuleKeys<Options>[Key]) => number | string = Number,
  ): string {
    const valueIn = (settings: Settings): number | string => {
      const { options, ...common } = settings.rule(rule);
      return toCel({ ...options, ...common }[key]);
    };
    return this.setting(`${prefixOf(rule)}_${key}`, { isSetBy: ({ rules }) => rules?.[rule.id]?.[key], valueIn, lax });
  }

  /** The last override that matches decides. One with an expiry may have expired, so it can only relax the value. */
  setting(name: string, { isSetBy, valueIn, lax }: Setting): string {
    const overrides = this.overrides.filter((override) => isSetBy(override) !== undefined);
    const values = this.everySettings(overrides).map((each) => String(valueIn(each)));
    if (values.every((value) => value === values[0])) return values[0] ?? '0';
    const ranked = overrides.map((override, index) => ({
      ...override,
      rank: index + 1,
      applies: this.mayApply(override),
    }));
    const lasting = ranked.filter(({ expires }) => expires === undefined);
    const winner = this.define(
      `${name}By`,
      `[${['0', ...lasting.map(({ applies, rank }) => `${applies} ? ${rank} : 0`)].join(', ')}].max()`,
    );
    const settled = this.define(`${name}Settled`, `[${values.map((value) => `int(${value})`).join(', ')}][${winner}]`);
    const passing = ranked
      .filter(({ expires }) => expires !== undefined)
      .map(({ applies, rank }) => `${applies} && ${winner} < ${rank} ? int(${values[rank]}) : ${settled}`);
    return passing.length > 0 ? this.define(name, `[${[settled, ...passing].join(', ')}].${lax}()`) : settled;
  }
}
