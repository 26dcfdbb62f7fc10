// Timestamps and durations, both in nanoseconds. Nothing here depends on the time zone of the machine.
import { LRUCache } from 'lru-cache';
import { unlessThrown } from '../../util/errors.ts';
import { DAY, HOUR, MINUTE, parseTime, SECOND } from '../../util/time.ts';
import { spend } from '../cost.ts';
import { orInvalid } from '../values.ts';
import { forEach, type Library } from './overload.ts';

const MILLISECOND = 1_000_000n;
const UNITS = {
  h: 3_600_000_000_000n,
  m: 60_000_000_000n,
  s: 1_000_000_000n,
  ms: MILLISECOND,
  us: 1000n,
  µs: 1000n,
  ns: 1n,
};
const DURATION_PART = /(?=\.?\d)(\d{0,20})(?:\.(\d{0,20}))?(ns|us|µs|ms|s|m|h)/gy;

export function fromMilliseconds(milliseconds: number): bigint {
  return BigInt(Math.floor(milliseconds)) * MILLISECOND;
}

/** Rounded down, also before 1970. */
function inUnit(nanoseconds: bigint, unit: bigint): bigint {
  return (nanoseconds - (((nanoseconds % unit) + unit) % unit)) / unit;
}

export function parseTimestamp(text: string): bigint | undefined {
  spend(50);
  const [, whole, fraction = '', zone] = /^(.{10}T(?!24)\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-].{5})$/.exec(text) ?? [];
  const time = parseTime(`${whole}${zone}`);
  return time === undefined ? undefined : fromMilliseconds(time) + BigInt(fraction.slice(0, 9).padEnd(9, '0'));
}

/** As Go reads it, so it has no unit for days. */
function parseDuration(text: string): bigint | undefined {
  spend(20 * text.length);
  const unsigned = text.replace(/^[+-]/, '');
  if (unsigned !== '0' && (unsigned === '' || unsigned.replace(DURATION_PART, '') !== '')) return undefined;
  let total = 0n;
  for (const [, whole, fraction = '', unit] of unsigned.matchAll(DURATION_PART))
    total += (BigInt(whole + fraction) * UNITS[unit as keyof typeof UNITS]) / 10n ** BigInt(fraction.length);
  return text.startsWith('-') ? -total : total;
}

function fractionText(nanoseconds: bigint): string {
  return `.${String(nanoseconds).padStart(9, '0')}`.replace(/\.?0*$/, '');
}

export function timestampText(time: bigint): string {
  spend(50);
  const seconds = inUnit(time, UNITS.s);
  return `${new Date(Number(seconds) * SECOND).toISOString().slice(0, 19)}${fractionText(time - seconds * UNITS.s)}Z`;
}

export function durationText(duration: bigint): string {
  spend(20);
  return duration < 0 ? `-${durationText(-duration)}` : `${duration / UNITS.s}${fractionText(duration % UNITS.s)}s`;
}

const zones = new LRUCache<string, Intl.DateTimeFormat>({
  max: 100,
  memoMethod(timeZone) {
    spend(50_000);
    return orInvalid(
      unlessThrown(() => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })),
      'time zone, such as Europe/Paris or +02:00',
    );
  },
});

/** In milliseconds. The zone is a name, such as `Europe/Paris`, or an offset, such as `+02:00`. */
function offsetOf(zone: string, time: number): number {
  if (zone === 'UTC' || zone === '') return 0;
  spend(200);
  const offset = /^[+-]?\d\d?:\d\d$/.test(zone) ? zone : zones.memo(zone).format(time).split('GMT')[1];
  const [hours = 0, minutes = 0, seconds = 0] = offset?.split(':').map((part) => Math.abs(Number(part))) ?? [];
  return (offset?.startsWith('-') ? -1 : 1) * (hours * HOUR + minutes * MINUTE + seconds * SECOND);
}

const FIELDS: Readonly<Record<string, (local: Date) => number>> = {
  getFullYear: (local) => local.getUTCFullYear(),
  getMonth: (local) => local.getUTCMonth(),
  getDate: (local) => local.getUTCDate(),
  getDayOfMonth: (local) => local.getUTCDate() - 1,
  getDayOfWeek: (local) => local.getUTCDay(),
  getDayOfYear: (local) => (local.getTime() - new Date(local).setUTCMonth(0, 1)) / DAY,
  getHours: (local) => local.getUTCHours(),
  getMinutes: (local) => local.getUTCMinutes(),
  getSeconds: (local) => local.getUTCSeconds(),
  getMilliseconds: (local) => local.getUTCMilliseconds(),
};

const add = (a: bigint, b: bigint): bigint => a + b;
const subtract = (a: bigint, b: bigint): bigint => a - b;

export const TIME: Library = {
  'timestamp(string): timestamp': (text: string) => orInvalid(parseTimestamp(text), 'RFC 3339 time'),
  'timestamp(int): timestamp': (seconds: bigint) => seconds * UNITS.s,
  'timestamp(timestamp): timestamp': BigInt,
  'duration(string): duration': (text: string) => orInvalid(parseDuration(text), 'duration, such as 90s or 48h'),
  'duration(duration): duration': BigInt,
  'int(timestamp): int': (time: bigint) => inUnit(time, UNITS.s),
  'int(duration): int': BigInt,
  'string(timestamp): string': timestampText,
  'string(duration): string': durationText,

  '+(timestamp, duration): timestamp': add,
  '+(duration, timestamp): timestamp': add,
  '+(duration, duration): duration': add,
  '-(timestamp, duration): timestamp': subtract,
  '-(timestamp, timestamp): duration': subtract,
  '-(duration, duration): duration': subtract,

  'duration.getHours(): int': (duration: bigint) => duration / UNITS.h,
  'duration.getMinutes(): int': (duration: bigint) => duration / UNITS.m,
  'duration.getSeconds(): int': (duration: bigint) => duration / UNITS.s,
  'duration.getMilliseconds(): int': (duration: bigint) => duration / UNITS.ms,
  ...forEach(Object.entries(FIELDS), ([method, fieldOf]) => {
    const read = (nanoseconds: bigint, zone = 'UTC'): number => {
      spend(20);
      const time = Number(inUnit(nanoseconds, MILLISECOND));
      return fieldOf(new Date(time + offsetOf(zone, time)));
    };
    return { [`timestamp.${method}(): int`]: read, [`timestamp.${method}(string): int`]: read };
  }),
};
