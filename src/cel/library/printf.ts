// `'%s has %d replicas'.format([name, count])`.
import { spend, spendOnLength } from '../cost.ts';
import { type CelMap, entryOf, fail, itemsOf, keysOf, numberIn, type Typed, typeOf, type Value } from '../values.ts';
import { doubleText } from './core.ts';
import type { Library } from './overload.ts';
import { quote } from './strings.ts';
import { durationText, timestampText } from './time.ts';

const RADIXES: Readonly<Record<string, number>> = { d: 10, b: 2, o: 8, x: 16 };

function textOf(value: Value, isNested = false): string {
  spend(20);
  const nested = (item: Value): string => textOf(item, true);
  const content = (value as Typed<never> | null)?.content as never;
  switch (typeOf(value)) {
    case 'string':
      spendOnLength((value as string).length);
      return isNested ? quote(value as string) : (value as string);
    case 'list':
      return `[${itemsOf(value as Value[])
        .map(nested)
        .join(', ')}]`;
    case 'map': {
      const entries = keysOf(value as CelMap).map((key) => `${nested(key)}:${nested(entryOf(value as CelMap, key))}`);
      return `{${entries.sort().join(', ')}}`;
    }
    case 'double':
      return isNested ? (content as number).toFixed(6) : doubleText(content);
    case 'timestamp':
      return timestampText(content);
    case 'duration':
      return durationText(content);
    case 'bool':
    case 'int':
    case 'null_type':
      return String(value);
    case 'uint':
    case 'type':
      return String(content);
    default:
      return fail(`%s cannot format ${typeOf(value)}`);
  }
}

function clause(verb: string, precision: number, value: Value): string {
  spend(20 + precision);
  const [number, radix] = [numberIn(value), RADIXES[verb.toLowerCase()]];
  if (verb === 's') return textOf(value);
  if (verb === 'f' && typeof number === 'number')
    return number.toFixed(precision).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','));
  if (verb === 'b' && typeof value === 'boolean') return String(Number(value));
  if (verb === 'X') return clause('x', precision, value).toUpperCase();
  if (verb === 'x' && typeof value === 'string') return Buffer.from(textOf(value)).toString('hex');
  return radix && typeof number === 'bigint' ? number.toString(radix) : fail(`%${verb} cannot format ${typeOf(value)}`);
}

export const PRINTF: Library = {
  'string.format(list): string': (template: string, list: Value[]) => {
    const values = itemsOf(list).values();
    spend(template.length);
    return template.replace(/%(?:\.(\d\d?))?(.?)/g, (_, precision = '6', verb: string) => {
      if (verb === '%') return verb;
      const { done, value } = values.next();
      return done ? fail('format has too few arguments') : clause(verb, Number(precision), value);
    });
  },
};
