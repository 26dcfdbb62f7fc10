export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS: Readonly<Record<string, number>> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };

export const DURATION_PATTERN = '^(\\d{1,9}(\\.\\d{1,9})?(ms|s|m|h|d)){1,5}$';
const DURATION = new RegExp(DURATION_PATTERN);

/** Milliseconds in `90s`, `1h30m` or `7d`. */
export function parseDuration(text: unknown): number | undefined {
  if (typeof text !== 'string' || !DURATION.test(text)) return undefined;
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(/([\d.]+)([a-z]+)/g)) total += Number(amount) * (UNITS[unit] ?? 0);
  return total;
}

/** The two largest units, for people: `45s`, `14m`, `3h20m`, `7d`. */
export function formatDuration(milliseconds: number): string {
  const total = Math.max(0, Math.round(milliseconds / SECOND)) * SECOND;
  const two = (large: number, largeName: string, small: number, smallName: string): string => {
    const rest = Math.floor((total % large) / small);
    return `${Math.floor(total / large)}${largeName}${rest ? `${rest}${smallName}` : ''}`;
  };
  if (total >= DAY) return two(DAY, 'd', HOUR, 'h');
  if (total >= HOUR) return two(HOUR, 'h', MINUTE, 'm');
  if (total >= 10 * MINUTE) return `${Math.floor(total / MINUTE)}m`;
  return total >= MINUTE ? two(MINUTE, 'm', SECOND, 's') : `${total / SECOND}s`;
}

/** An RFC 3339 time. Date.parse alone would accept "1", and would read a time with no zone as local. */
export function parseTime(text: unknown): number | undefined {
  if (typeof text !== 'string' || !/^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/i.test(text))
    return undefined;
  const time = Date.parse(text);
  // Date.parse takes 30 February as a day in March.
  const day = Number(text.slice(8, 10));
  const dayExists = day <= 28 || new Date(text.slice(0, 10)).getUTCDate() === day;
  return Number.isNaN(time) || !dayExists ? undefined : time;
}

/** When something expires. A bare date holds through the end of that day, in UTC. */
export function parseExpiry(text: unknown): number | undefined {
  if (typeof text !== 'string' || !/^\d{4}-\d\d-\d\d$/.test(text)) return parseTime(text);
  const start = parseTime(`${text}T00:00:00Z`);
  return start === undefined ? undefined : start + DAY;
}

export function formatTime(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}

function extreme(pick: typeof Math.max): (times: readonly (number | undefined)[]) => number | undefined {
  return (times) => times.reduce((a, b) => (a === undefined || b === undefined ? (a ?? b) : pick(a, b)), undefined);
}

export const latest = extreme(Math.max);
export const earliest = extreme(Math.min);
