// Turns an expression into closures. The library only parses: its evaluator has no cost limit, cannot be given RE2 or
// the rest of Kubernetes' functions in place of its own, and needs a copy of each object.
import { type ASTNode, Environment, ParseError } from '@marcbachmann/cel-js';
import { didYouMean } from '../util/nearest.ts';
import { compileField, compileIndex } from './access.ts';
import { compileCall, isFunction } from './calls.ts';
import { spend, startBudget } from './cost.ts';
import { asBool, boolOrError, type Cell, Loop, MACROS, type Macro, mapOf } from './macros.ts';
import { BOOL, CompileError, DYN, listOf, mayBe, type Program, type Type } from './types.ts';
import { equal, fail, interned, isOptional, optional, Typed, typeOf, type Value } from './values.ts';

type Node<Operator> = Extract<ASTNode, { op: Operator }>;

export interface Scope<Input> {
  /** By name. One such as `variables.owner` may have a dot in it. */
  readonly variables: ReadonlyMap<string, Program<Input>>;
  /** Why a name that is not among those cannot be used here. */
  readonly unavailable: ReadonlyMap<string, string>;
  /** Is told each variable that the expression reads, and the offset of the last part of its name. */
  readonly onUse: (name: string, offset: number) => void;
}

const PARSER = new Environment({ enableOptionalTypes: true, limits: { maxAstNodes: 5000 } });
const TYPE_NAMES = new Map([
  ...['bool', 'bytes', 'double', 'int', 'list', 'map', 'null_type', 'string', 'type', 'uint'].map(
    (name) => [name, name] as const,
  ),
  ['optional_type', 'optional'],
  ['google.protobuf.Timestamp', 'timestamp'],
  ['google.protobuf.Duration', 'duration'],
]);
/** As in the API server, a bad literal for one of these is refused at load. It is the last argument of each. */
const CHECKED_LITERALS = ['timestamp', 'duration', 'matches', '.matches', '.find', '.findAll'];
/** So is a time zone, which the API server finds to be wrong only when it evaluates it. */
const TAKES_ZONE = /^\.get(FullYear|Month|Da\w+|Hours|Minutes|Seconds|Milliseconds)$/;
const LITERAL_BUDGET = 3_000_000;

function constant<Input>(value: Value, type: Type = { name: typeOf(value) }): Program<Input> {
  return { type, run: () => value };
}

function literalOf({ args }: Node<'value'>): Value {
  if (typeof args === 'number') return new Typed('double', args);
  if (typeof args === 'string') return interned(args);
  return typeof args === 'object' && args && 'value' in args ? new Typed('uint', args.value) : args;
}

/** `a.b.c`, if the node is nothing more. */
function dottedName(node: ASTNode): string | undefined {
  if (node.op === 'id') return node.args;
  const start = node.op === '.' ? dottedName(node.args[0]) : undefined;
  return start && `${start}.${(node as Node<'.'>).args[1]}`;
}

/** The one type of the items of a literal, or of the sides of a comparison or a choice. */
function commonType(types: readonly Type[], what: string, at: ASTNode): Type {
  const known = types.filter(({ name }) => name !== 'dyn' && name !== 'null_type');
  const other = known.find(({ name }) => name !== known[0]?.name);
  if (other) throw new CompileError(`${what} must have one type, not ${known[0]?.name} and ${other.name}`, at);
  if (!known[0] || known.length < types.length) return DYN;
  return known.every((type) => type === known[0]) ? known[0] : { name: known[0].name };
}

/** What an optional holds, which is undefined for none. */
function contentOf<Input>({ run, held }: Program<Input>): (input: Input) => Value | undefined {
  const content = (value: Value): Value =>
    isOptional(value) ? value.content : fail(`${typeOf(value)} is not an optional`);
  return held ?? ((input) => content(run(input)));
}

class Compiler<Input> {
  readonly #scope: Scope<Input>;
  /** The variables of the macros around the node that is being compiled. */
  readonly #locals: ReadonlyMap<string, Program<Input>>;

  constructor(scope: Scope<Input>, locals = new Map<string, Program<Input>>()) {
    this.#scope = scope;
    this.#locals = locals;
  }

  typed(node: ASTNode, wanted: string): Program<Input> {
    const program = this.compile(node);
    if (!mayBe(program.type, wanted)) throw new CompileError(`must give ${wanted}, not ${program.type.name}`, node);
    return program;
  }

  compile(node: ASTNode): Program<Input> {
    switch (node.op) {
      case 'value':
        return constant(literalOf(node));
      case 'id':
        return this.#named(node) ?? this.#refuse(node.args, node);
      case '.':
      case '.?':
        return this.#named(node) ?? this.#field(node, node.op === '.?');
      case '[]':
      case '[?]':
        return this.#index(node);
      case 'list':
        return this.#list(node);
      case 'map':
        return this.#map(node);
      case '?:':
        return this.#choice(node);
      case '&&':
      case '||':
        return this.#logic(node);
      case '==':
      case '!=':
        return this.#equality(node);
      case '!_':
        return this.#not(node);
      case '-_':
        return this.#call('-', [node.args], node);
      case 'call':
        return node.args[0] === 'has' ? this.#has(node) : this.#call(...node.args, node);
      case 'rcall':
        return this.#method(node);
      default:
        return this.#call(node.op, node.args, node);
    }
  }

  #named(node: ASTNode, name = dottedName(node) ?? ''): Program<Input> | undefined {
    if (this.#locals.has(name.split('.')[0] ?? '')) return this.#locals.get(name);
    const variable = this.#scope.variables.get(name);
    if (variable) this.#scope.onUse(name, node.pos);
    return variable ?? (TYPE_NAMES.has(name) ? constant(new Typed('type', TYPE_NAMES.get(name))) : undefined);
  }

  #refuse(name: string, at: ASTNode): never {
    const { variables, unavailable } = this.#scope;
    const [[root = ''], known] = [name.split('.'), [...variables.keys(), ...this.#locals.keys()]];
    const [reason, hint] = [unavailable.get(root), didYouMean(name, known) || didYouMean(root, known)];
    throw new CompileError(reason ? `${name} ${reason}` : `unknown variable ${name}${hint}`, at);
  }

  #field(node: Node<'.' | '.?'>, mayBeAbsent: boolean): Program<Input> {
    const [container, field] = node.args;
    if (container.op !== 'id' || this.#named(container))
      return compileField(this.compile(container), field, mayBeAbsent, node);
    // A variable with a dot in its name counts as absent where it is null, as a lookup that found nothing is.
    const name = `${container.args}.${field}`;
    const { type, run } = this.#named(node, name) ?? this.#refuse(name, container);
    return { type: { name: 'optional', of: type }, run: (input) => optional(run(input) ?? undefined) };
  }

  #index(node: Node<'[]' | '[?]'>): Program<Input> {
    const [container, key] = [this.compile(node.args[0]), node.args[1]];
    const index = key.op === 'value' && typeof key.args === 'string' ? key.args : this.compile(key);
    return compileIndex(container, index, node.op === '[?]', node);
  }

  #has(node: Node<'call'>): Program<Input> {
    const [field, ...rest] = node.args[1];
    if (field?.op !== '.' || rest.length > 0)
      throw new CompileError('has takes one field, as in has(object.spec)', node);
    const held = contentOf(this.#field(field, true));
    return { type: BOOL, run: (input) => held(input) !== undefined };
  }

  #list(node: Node<'list'>, isMixed = false): Program<Input> {
    const items = node.args.map((item) => this.compile(item));
    const type = listOf(
      isMixed
        ? DYN
        : commonType(
            items.map((item) => item.type),
            "a list's items",
            node,
          ),
    );
    if (node.args.every((item) => item.op === 'value')) return constant(node.args.map(literalOf), type);
    const run = (input: Input): Value => {
      spend(2 + items.length);
      return items.map((item) => item.run(input));
    };
    return { type, run };
  }

  #map(node: Node<'map'>): Program<Input> {
    const entries = node.args.map(([key, value]) => [this.compile(key), this.compile(value)] as const);
    commonType(
      entries.map(([key]) => key.type),
      "a map's keys",
      node,
    );
    commonType(
      entries.map(([, value]) => value.type),
      "a map's values",
      node,
    );
    return {
      type: { name: 'map' },
      run: (input) => mapOf(entries.map(([key, value]) => [key.run(input), value.run(input)])),
    };
  }

  #choice(node: Node<'?:'>): Program<Input> {
    const [condition, yes, no] = [
      this.typed(node.args[0], 'bool'),
      this.compile(node.args[1]),
      this.compile(node.args[2]),
    ];
    const run = (input: Input): Value => {
      spend(1);
      return (asBool(condition.run(input)) ? yes : no).run(input);
    };
    return { type: commonType([yes.type, no.type], 'the two results of ?:', node), run };
  }

  /** A side that decides the result does so even if the other fails. */
  #logic({ op, args }: Node<'&&' | '||'>): Program<Input> {
    const [left, right, decisive] = [this.typed(args[0], 'bool').run, this.typed(args[1], 'bool').run, op === '||'];
    const run = (input: Input): boolean => {
      spend(1);
      const first = boolOrError(left, input);
      if (first === decisive || asBool(right(input)) === decisive) return decisive;
      if (typeof first !== 'boolean') throw first;
      return first;
    };
    return { type: BOOL, run };
  }

  #not(node: Node<'!_'>): Program<Input> {
    const { type, run: operand } = this.compile(node.args);
    if (!mayBe(type, 'bool')) throw new CompileError(`there is no !(${type.name})`, node);
    const run = (input: Input): boolean => {
      const value = operand(input);
      spend(3);
      return typeof value === 'boolean' ? !value : fail(`there is no !(${typeOf(value)})`);
    };
    return { type: BOOL, run };
  }

  #equality(node: Node<'==' | '!='>): Program<Input> {
    const [left, right, wanted] = [this.compile(node.args[0]), this.compile(node.args[1]), node.op === '=='];
    commonType([left.type, right.type], `the two sides of ${node.op}`, node);
    const [first, second] = [left.run, right.run];
    return { type: BOOL, run: (input) => equal(first(input), second(input)) === wanted };
  }

  #call(name: string, nodes: readonly ASTNode[], at: ASTNode): Program<Input> {
    const args = nodes.map((node) =>
      name === '.format' && node.op === 'list' ? this.#list(node, true) : this.compile(node),
    );
    const call = compileCall(name, args, at);
    const last = nodes.at(-1);
    const takesZone = TAKES_ZONE.test(name);
    if (!(takesZone || CHECKED_LITERALS.includes(name)) || last?.op !== 'value' || typeof last.args !== 'string')
      return call;
    const receiver = takesZone ? new Typed('timestamp', 0n) : '';
    const trial = compileCall<undefined>(
      name,
      nodes.map((node) => constant(node === last ? last.args : receiver)),
      at,
    );
    try {
      startBudget(LITERAL_BUDGET);
      const value = trial.run(undefined);
      return nodes.length === 1 ? constant(value) : call;
    } catch (error) {
      throw new CompileError((error as Error).message, last);
    }
  }

  #method(node: Node<'rcall'>): Program<Input> {
    const [name, receiver, args] = node.args;
    const qualified = receiver.op === 'id' && `${receiver.args}.${name}`;
    if (qualified && isFunction(qualified)) return this.#call(qualified, args, node);
    const macro = MACROS.get(name);
    if (macro) return this.#loop(macro, node);
    if (['or', 'orValue'].includes(name) && args.length === 1) return this.#fallback(node);
    if (['optMap', 'optFlatMap'].includes(name) && args.length === 2) return this.#optionalMap(node);
    return this.#call(`.${name}`, [receiver, ...args], node);
  }

  /** A compiler in which each of these nodes names a new variable, and their cells. */
  #binding(names: readonly ASTNode[], types: readonly Type[]): [Compiler<Input>, [Cell, Cell?]] {
    const locals = new Map(this.#locals);
    const cells = names.map((node, index): Cell => {
      if (node.op !== 'id') throw new CompileError('must be the name of a new variable', node);
      const cell: Cell = { value: null };
      locals.set(node.args, { type: types[index] ?? DYN, run: () => cell.value });
      return cell;
    });
    return [new Compiler(this.#scope, locals), cells as [Cell, Cell?]];
  }

  #loop(macro: Macro, node: Node<'rcall'>): Program<Input> {
    const [name, receiver, args] = node.args;
    const [range, count] = [this.compile(receiver), macro.variables[args.length]];
    if (!count) throw new CompileError(`${name} takes ${Object.keys(macro.variables).join(' or ')} arguments`, node);
    if (!mayBe(range.type, 'list') && range.type.name !== 'map')
      throw new CompileError(`cannot loop over ${range.type.name}`, node);
    const item = range.type.of ?? DYN;
    const [inner, cells] = this.#binding(args.slice(0, count), count === 1 ? [item] : [DYN, item]);
    const body = inner.typed(args.at(-1) as ASTNode, macro.body);
    const filter = args.length > count + 1 ? inner.typed(args[count] as ASTNode, 'bool') : undefined;
    const [items, parts] = [range.run, { cells, body: body.run, filter: filter?.run }];
    return {
      type: macro.type(range.type, body.type),
      run: (input) => macro.run(new Loop(items(input), parts, input)),
    };
  }

  #held(node: ASTNode): Program<Input> {
    const program = this.typed(node, 'optional');
    return { type: program.type.of ?? DYN, run: contentOf(program) };
  }

  #fallback(node: Node<'rcall'>): Program<Input> {
    const [name, receiver, [argument]] = node.args as [string, ASTNode, [ASTNode]];
    const [first, second] = [this.#held(receiver), name === 'or' ? this.#held(argument) : this.compile(argument)];
    const type = commonType([first.type, second.type], `an optional and its ${name}`, node);
    const [content, otherwise] = [first.run, second.run];
    const run = (input: Input): Value => {
      spend(1);
      const held = content(input);
      return held === undefined ? otherwise(input) : held;
    };
    return name === 'or'
      ? { type: { name: 'optional', of: type }, run: (input) => optional(run(input)) }
      : { type, run };
  }

  #optionalMap(node: Node<'rcall'>): Program<Input> {
    const [name, receiver, [variable, expression]] = node.args as [string, ASTNode, [ASTNode, ASTNode]];
    const held = this.#held(receiver);
    const [inner, [cell]] = this.#binding([variable], [held.type]);
    const body = name === 'optMap' ? inner.compile(expression) : inner.#held(expression);
    const run = (input: Input): Value => {
      spend(2);
      cell.value = held.run(input);
      return optional(cell.value === undefined ? undefined : body.run(input));
    };
    return { type: { name: 'optional', of: body.type }, run };
  }
}

/** Throws a `CompileError` for an expression that could never give a `result`, which is the name of a type. */
export function compile<Input>(source: string, scope: Scope<Input>, result = 'dyn'): Program<Input> {
  try {
    return new Compiler(scope).typed(PARSER.parse(source).ast, result);
  } catch (error) {
    if (error instanceof ParseError) throw new CompileError(error.summary, { pos: error.range?.start ?? 0 });
    throw error instanceof RangeError ? new CompileError('it is nested too deeply', { pos: 0 }) : error;
  }
}
