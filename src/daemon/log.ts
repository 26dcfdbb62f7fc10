import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import type { Logger } from '../util/logger.ts';
import { mask, maskInJson } from '../util/mask/mask.ts';
import { SECOND } from '../util/time.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
const FLUSH_TIMEOUT = 2 * SECOND;

export interface DaemonLog extends Logger {
  /** Waits for every line so far. An exit before that can lose the last lines, or change their order. */
  readonly written: () => Promise<unknown>;
}

/** JSON lines on standard output. They are written in the background, so a slow reader delays no request. */
export function createLogger(level: string): DaemonLog {
  const output = pino.destination({ fd: 1, sync: false });
  const formatters = { level: (label: string): object => ({ level: label }) };
  const log = pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, output);
  const written = (): Promise<unknown> => {
    const drained = once(output, 'drain').catch(() => undefined);
    // With nothing under way there would be no drain to wait for.
    output.write('');
    return Promise.race([drained, sleep(FLUSH_TIMEOUT)]);
  };
  const masking =
    (at: (typeof LOG_LEVELS)[number]): Logger['info'] =>
    (fields, message) => {
      if (log.isLevelEnabled(at)) log[at](JSON.parse(JSON.stringify(fields, maskInJson)), mask(message));
    };
  return { debug: masking('debug'), info: masking('info'), warn: masking('warn'), error: masking('error'), written };
}
