// Compiles the expressions of a custom rule. Only a policy that has such a rule loads this file, and with it CEL.
import { compile, type Scope } from '../../cel/compile.ts';
import { asBool } from '../../cel/macros.ts';
import { CompileError, DYN, listOf, type Program } from '../../cel/types.ts';
import { CelError, type CelMap, entryOf, fail, keysOf, typeOf, type Value } from '../../cel/values.ts';
import type { Path } from '../../files/document.ts';
import type { Labels } from '../../util/prune.ts';
import { truncate } from '../../util/text.ts';
import type { Rule } from '../rule.ts';
import { type Compiled, checkerOf, type Test } from './evaluate.ts';
import { lookUp } from './lookups.ts';
import type { CustomRuleSpec, LookupSpec, VariableUse } from './spec.ts';
import { type Evaluation, VARIABLES } from './variables.ts';

type Variables = Map<string, Program<Evaluation>>;

const UNSUPPORTED = [
  ['params', 'is not supported; put the values in variables, or read their object in lookups'],
  ['authorizer', 'is not supported; test request.userInfo.groups instead'],
] as const;

/** A variable is evaluated when it is first used, and its value or its error is kept. */
function lazy({ type, run }: Program<Evaluation>, index: number): Program<Evaluation> {
  return {
    type,
    run(evaluation) {
      const { variables } = evaluation;
      try {
        if (variables[index] === undefined) variables[index] = run(evaluation);
      } catch (error) {
        if (!(error instanceof CelError)) throw error;
        variables[index] = error;
      }
      if (variables[index] instanceof CelError) throw variables[index];
      return variables[index];
    },
  };
}

function asString(value: Value): string {
  return typeof value === 'string' ? value : fail(`a lookup needs a string, not ${typeOf(value)}`);
}

function asLabels(value: Value): Labels {
  if (typeOf(value) !== 'map') fail(`labelsExpression must give a map, not ${typeOf(value)}`);
  return Object.fromEntries(
    keysOf(value as CelMap).map((key) => [asString(key), asString(entryOf(value as CelMap, key))]),
  );
}

/** Compiles one rule's expressions, and notes the mistakes in them and the variables that they use. */
class RuleCompiler {
  readonly problems: { path: Path; text: string }[] = [];
  readonly uses: VariableUse[] = [];
  readonly variables: Variables = new Map(Object.entries(VARIABLES));
  readonly unavailable = new Map<string, string>(UNSUPPORTED);

  expression(path: Path, source: string, result: string): Program<Evaluation> {
    const { variables, unavailable } = this;
    const onUse: Scope<Evaluation>['onUse'] = (name, offset) => this.uses.push({ name, source, offset });
    try {
      return compile(source, { variables, unavailable, onUse }, result);
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      const rest = truncate(source.slice(error.offset).replace(/\s+/g, ' ').trim(), 40);
      this.problems.push({
        path,
        text: `${error.message}${error.offset > 0 ? ` (at ${rest ? `"${rest}"` : 'the end'})` : ''}`,
      });
      return { type: DYN, run: () => null };
    }
  }

  test(path: Path, source: string): Test {
    const { run } = this.expression(path, source, 'bool');
    return (evaluation) => asBool(run(evaluation));
  }

  optional<Key extends string>(
    path: Path,
    section: Partial<Record<Key, string>>,
    key: Key,
    result: string,
  ): Program<Evaluation> | undefined {
    const source = section[key];
    return source === undefined ? undefined : this.expression([...path, key], source, result);
  }

  lookup(key: string, spec: LookupSpec): Program<Evaluation> {
    const name = this.optional(['lookups', key], spec, 'nameExpression', 'string');
    const labels = this.optional(['lookups', key], spec, 'labelsExpression', 'map');
    const run = (evaluation: Evaluation): Value =>
      evaluation.read(`lookups.${key}`, () => {
        const { request, context } = evaluation;
        const target = {
          namespace: request.kind === 'Namespace' ? request.name : request.namespace,
          name: name ? asString(name.run(evaluation)) : spec.name,
          labels: labels && asLabels(labels.run(evaluation)),
        };
        return lookUp(spec, target, context.view);
      });
    return { type: name || spec.name ? DYN : listOf(DYN), run };
  }

  /** Each part sees the variables of the parts before it. */
  rule({ lookups = {}, matchConditions = [], variables = [], validations }: CustomRuleSpec): Compiled {
    this.unavailable.set('variables', 'cannot be used in lookups or matchConditions');
    const reads = Object.entries(lookups).map(([key, spec]) => [`lookups.${key}`, this.lookup(key, spec)] as const);
    for (const [name, program] of reads) this.variables.set(name, program);

    // The API server has not read the namespace when it tests these.
    this.variables.set('namespaceObject', { type: DYN, run: () => null });
    const conditions = matchConditions.map(({ expression }, index) =>
      this.test(['matchConditions', index, 'expression'], expression),
    );
    this.variables.set('namespaceObject', VARIABLES.namespaceObject as Program<Evaluation>);

    this.unavailable.delete('variables');
    for (const [index, { name, expression }] of variables.entries())
      this.variables.set(
        `variables.${name}`,
        lazy(this.expression(['variables', index, 'expression'], expression, 'dyn'), index),
      );
    return {
      conditions,
      validations: validations.map((validation, index) => ({
        validation,
        holds: this.test(['validations', index, 'expression'], validation.expression),
        message: this.optional(['validations', index], validation, 'messageExpression', 'string'),
      })),
    };
  }
}

/** The rule is of use only if there are no problems. Their paths are from the rule. */
export function compileRule(spec: CustomRuleSpec): { rule: Rule; problems: RuleCompiler['problems'] } {
  const compiler = new RuleCompiler();
  const { id, description = `The custom rule ${id} is not met.`, action = 'warn', denyAutomation = false } = spec;
  const check = checkerOf(spec, compiler.rule(spec));
  const custom = { ...spec, uses: compiler.uses, check };
  return {
    rule: { id, summary: description, action, denyAutomation, triggers: [], custom, check },
    problems: compiler.problems,
  };
}
