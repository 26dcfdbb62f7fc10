// Kubernetes' quantities, such as `500m` and `1.5Gi`.
import { spend } from '../cost.ts';
import { fail, order, orInvalid } from '../values.ts';
import { comparisons, type Library } from './overload.ts';

interface Quantity {
  /** In billionths, the finest that Kubernetes keeps. */
  readonly identity: bigint;
  /** Kubernetes goes by how it was written: `1` is an integer, and `1000m` is not. */
  readonly isWhole: boolean;
}

const ONE = 1_000_000_000n;
const EXPONENTS: Readonly<Record<string, number>> = {
  n: -9,
  u: -6,
  m: -3,
  '': 0,
  k: 3,
  M: 6,
  G: 9,
  T: 12,
  P: 15,
  E: 18,
};
const QUANTITY = /^([+-]?)(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE])i|[eE]([+-]?\d{1,2})|([numkMGTPE]?))$/;

function parse(text: string): Quantity | undefined {
  spend(50);
  const [matched, sign, whole, fraction = '', binary, exponent, suffix = ''] = QUANTITY.exec(text) ?? [];
  if (!matched) return undefined;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? 'KMGTPE'.indexOf(binary) + 1 : 0);
  const scale = Number(exponent ?? EXPONENTS[suffix]) - fraction.length;
  const divisor = 10n ** BigInt(Math.max(0, -scale));
  // What is finer than a billionth is rounded up.
  const size = (digits * ONE * 10n ** BigInt(Math.max(0, scale)) + divisor - 1n) / divisor;
  return { identity: sign === '-' ? -size : size, isWhole: scale >= 0 };
}

const isInteger = ({ identity, isWhole }: Quantity): boolean =>
  isWhole && BigInt.asIntN(64, identity / ONE) * ONE === identity;

function add(a: Quantity, other: Quantity | bigint, sign: bigint): Quantity {
  const b = typeof other === 'bigint' ? { identity: other * ONE, isWhole: true } : other;
  return { identity: a.identity + sign * b.identity, isWhole: a.isWhole && b.isWhole };
}

export const QUANTITIES: Library = {
  'quantity(string): quantity': (text: string) => orInvalid(parse(text), 'quantity, such as 500m or 2Gi'),
  'isQuantity(string): bool': (text: string) => parse(text) !== undefined,
  'sign(quantity): int': ({ identity }: Quantity) => order(identity, 0n),
  'quantity.isInteger(): bool': isInteger,
  'quantity.asInteger(): int': (quantity: Quantity) =>
    isInteger(quantity) ? quantity.identity / ONE : fail('the quantity is not an integer'),
  'quantity.asApproximateFloat(): double': ({ identity }: Quantity) => Number(`${identity}e-9`),
  'quantity.add(quantity): quantity': (a: Quantity, b: Quantity) => add(a, b, 1n),
  'quantity.add(int): quantity': (a: Quantity, b: bigint) => add(a, b, 1n),
  'quantity.sub(quantity): quantity': (a: Quantity, b: Quantity) => add(a, b, -1n),
  'quantity.sub(int): quantity': (a: Quantity, b: bigint) => add(a, b, -1n),
  ...comparisons('quantity', (a: Quantity, b: Quantity) => order(a.identity, b.identity)),
};
