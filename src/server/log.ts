import { pino } from 'pino';
import type { Logger } from '../model/logger.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

/** One JSON object a line, on standard output. */
export function createLogger(level: string): Logger {
  return pino({
    level,
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
  });
}
