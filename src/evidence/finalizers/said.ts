// What a controller has said about an object since its deletion began. It reads nothing.

import { type Classified, classify } from '../../kube/errors/classify.ts';
import { parseTime } from '../../util/time.ts';
import type { Work } from './work.ts';

export interface Said extends Classified {
  readonly text: string;
  /** It may be about another object, so what it names is not taken for a user of this one. */
  readonly nearby?: boolean | undefined;
}

const SAYS_WAITING = /depend|in use|used by|still|remain|wait|referenc|exist|until|block|consum|attached|not empty/i;

export function saidIn({ object, errors }: Work): Said[] {
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? 0;
  return errors
    .filter(({ lastAt = deletedAt }) => lastAt >= deletedAt)
    .map(({ message, nearby }) => ({ ...classify(message), text: message, nearby }));
}

/** Whether it may say what the controller waits for. An error of any other class names objects in passing. */
export function isWait({ class: found, text, nearby }: Said): boolean {
  if (nearby) return false;
  return found === 'in-use' || ((found === 'waiting' || found === 'other') && SAYS_WAITING.test(text));
}

/** The words that may be the names of objects. */
export function nameWordsIn(said: readonly Said[]): Set<string> {
  return new Set(said.flatMap(({ text }) => text.match(/[a-z0-9][a-z0-9.-]*[a-z0-9]/g) ?? []));
}

/** The words that may be kinds. */
export function kindWordsIn(said: readonly Said[]): Set<string> {
  return new Set(said.flatMap(({ text }) => text.match(/\b[A-Z]\w+/g) ?? []));
}
