import { distance } from 'fastest-levenshtein';

const LONGEST_WORD = 100;

/** One typo for every three letters. Two letters that changed places are one typo. */
function isTypo(word: string, choice: string): boolean {
  const edits = distance(word, choice);
  const swapped = edits === 2 && [...word].sort().join() === [...choice].sort().join();
  return (swapped ? 1 : edits) <= Math.min(3, Math.floor(Math.max(word.length, choice.length) / 3));
}

/** `max` for `maxSeconds`, or `enforcement` for `enforce`. */
function isPart(word: string, choice: string): boolean {
  const [short = '', long = ''] = [word, choice].sort((a, b) => a.length - b.length);
  return short.length > 2 && (long.startsWith(short) || (short.length > 4 && long.includes(short)));
}

/** The choice that was probably meant, whatever its case, or undefined if none is close. */
export function nearest(word: string, choices: Iterable<string>): string | undefined {
  if (word.length > LONGEST_WORD) return undefined;
  const typed = word.toLowerCase();
  const edits = (choice: string): number => distance(typed, choice.toLowerCase());
  return [...choices]
    .filter((choice) => isTypo(typed, choice.toLowerCase()) || isPart(typed, choice.toLowerCase()))
    .sort((a, b) => edits(a) - edits(b))[0];
}

/** The end of an error about `word`: `; did you mean "mode"?`, or nothing. */
export function didYouMean(word: string, choices: Iterable<string>): string {
  const meant = nearest(word, choices);
  return meant === undefined ? '' : `; did you mean "${meant}"?`;
}
