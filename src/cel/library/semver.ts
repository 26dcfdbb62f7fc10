// Semantic versions.
import { spend } from '../cost.ts';
import { order, orInvalid } from '../values.ts';
import { comparisons, type Library } from './overload.ts';

interface Version {
  /** Without its build, which no comparison reads. */
  readonly identity: string;
  readonly numbers: readonly bigint[];
  readonly prerelease: readonly (bigint | string)[];
}

const MAX_LENGTH = 256;
const NUMBER = /^(0|[1-9]\d*)$/;
const VERSION = /^((\d+\.\d+\.\d+)(?:-([\dA-Za-z.-]+))?)(?:\+[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*)?$/;

/** Drops a `v` and leading zeros, and fills in a missing minor or patch. */
function normalized(text: string): string {
  const [, numbers = '', rest = ''] = /^v?([\d.]*)(.*)$/s.exec(text) ?? [];
  const parts = numbers.split('.').map((part) => part.replace(/^0+(?=\d)/, ''));
  while (parts.length < 3 && !rest) parts.push('0');
  return parts.join('.') + rest;
}

function parse(text: string, normalize = false): Version | undefined {
  spend(50 + 2 * text.length);
  const [, identity, release = '', suffix] = VERSION.exec(normalize ? normalized(text) : text) ?? [];
  const [numbers, prerelease] = [release.split('.'), suffix?.split('.') ?? []];
  const isValid = [...numbers, ...prerelease].every((part) => NUMBER.test(part) || /\D/.test(part));
  if (!identity || !isValid || text.length > MAX_LENGTH) return undefined;
  return {
    identity,
    numbers: numbers.map(BigInt),
    prerelease: prerelease.map((part) => (NUMBER.test(part) ? BigInt(part) : part)),
  };
}

/** A number comes before a word, and a list before a longer one that starts with it. */
function compareParts(a: Version['prerelease'], b: Version['prerelease']): number {
  spend(a.length);
  const index = a.findIndex((part, at) => part !== b[at]);
  const [left, right] = [a[index], b[index]];
  if (left === undefined || right === undefined) return order(a.length, b.length);
  return typeof left === typeof right ? order(left, right) : order(typeof left, typeof right);
}

function compare(a: Version, b: Version): number {
  // A release comes after its prereleases.
  const byRelease = order(a.prerelease.length === 0, b.prerelease.length === 0);
  return compareParts(a.numbers, b.numbers) || byRelease || compareParts(a.prerelease, b.prerelease);
}

const semver = (text: string, normalize?: boolean): Version => orInvalid(parse(text, normalize), 'semantic version');
const isSemver = (text: string, normalize?: boolean): boolean => parse(text, normalize) !== undefined;

export const SEMVER: Library = {
  'semver(string): semver': semver,
  'semver(string, bool): semver': semver,
  'isSemver(string): bool': isSemver,
  'isSemver(string, bool): bool': isSemver,
  'semver.major(): int': ({ numbers }: Version) => numbers[0],
  'semver.minor(): int': ({ numbers }: Version) => numbers[1],
  'semver.patch(): int': ({ numbers }: Version) => numbers[2],
  ...comparisons('semver', compare),
};
