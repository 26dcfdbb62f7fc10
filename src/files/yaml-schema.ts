// The types of kubectl's YAML 1.1, where `off` is false and `0644` is octal, but dates and `12:30` stay strings.
import { FAILSAFE_SCHEMA, Type } from 'js-yaml';

const WORDS = new Map<string, boolean | number | null>(
  (
    [
      [true, 'y Y yes Yes YES true True TRUE on On ON'],
      [false, 'n N no No NO false False FALSE off Off OFF'],
      [null, '~ null Null NULL'],
      [Number.POSITIVE_INFINITY, '.inf .Inf .INF +.inf +.Inf +.INF'],
    ] as const
  ).flatMap(([value, words]) => words.split(' ').map((word) => [word, value])),
);
const NUMBER = /^[-+]?(0x[\da-f]+|0o[0-7]+|0b[01]+|(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?)$/i;

/** A number that is out of range, such as the commit `12e4567`, is a string. */
function scalarOf(text: string | null): unknown {
  if (text === null) return null;
  if (text.length <= 5 && WORDS.has(text)) return WORDS.get(text);
  if (!/^[-+.\d]/.test(text)) return text;
  const digits = text.replaceAll('_', '');
  if (!NUMBER.test(digits)) return text;
  const size = Number(digits.replace(/^[-+]/, '').replace(/^0([0-7]+)$/, '0o$1'));
  if (!Number.isFinite(size)) return text;
  return digits.startsWith('-') ? 0 - size : size;
}

const scalar = (name: string, options: object): Type =>
  new Type(`tag:yaml.org,2002:${name}`, { kind: 'scalar', ...options });

export const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [scalar('merge', { resolve: (text: string) => text === '<<' }), scalar('plain', { construct: scalarOf })],
  explicit: [
    ...['null', 'bool', 'int', 'float'].map((name) => scalar(name, { construct: scalarOf })),
    scalar('binary', { construct: (text: string | null) => Buffer.from(text ?? '', 'base64').toString() }),
    // Any other tag is ignored.
    ...(['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true })),
  ],
});
