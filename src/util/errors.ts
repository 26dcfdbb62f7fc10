import { mask } from './mask/mask.ts';

/** A failure that the person running the command can act on. It is printed as one line, with exit code 2. */
export class UserError extends Error {}

/** An error may quote a server, a webhook or a URL, so its credentials are masked. */
export function messageOf(error: unknown): string {
  // Node reports a refused connection to a name with several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return mask(error instanceof Error ? error.message : String(error));
}

/** For parsers that report bad input only by throwing. */
export function unlessThrown<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
