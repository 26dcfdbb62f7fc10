// What an entry says of the work on an object, and the part of it that is safe to quote. It reads nothing.
import { mask } from '../../util/mask/mask.ts';
import { sanitize, withoutMiddle } from '../../util/text.ts';
import type { Entry } from './entry.ts';

export type Meaning = 'error' | 'waiting' | 'success' | undefined;

const LONGEST_QUOTE = 600;
const LONGEST_WORD = 120;

/** Many controllers log a failure at info level, and go on. */
const FAILURE =
  /\b(?:fail(?:ed|ure|ing|s)|errors?|exception|unable to|cannot|can't|could ?n[o']t|forbidden|denied|refused|timed out|unauthori[sz]ed)\b(?![=_-]|: ?(?:0|false|<?nil|null|none)\b)|[a-z]FAILED\b|\bstatus ?code:? ?[45]\d\d\b/i;
const NO_FAILURE = /\b(?:no|0|without|ignor\w+) (?:\w+ )?(?:errors?|fail\w+)\b/i;
const WAITING =
  /\b(?:wait(?:ing|s)?\b|requires? (?:\w+ )?(?:confirmation|approval)|found (?:0|no) matching|remaining|until|(?:must|needs? to) be (?:deleted|removed)|depende(?:nt|nc)[\w ]{0,20} exist|still (?:\w+ )?(?:exist|has|have|in use|used|running|present|being|referenced|attached|bound|active|open)|in use|(?:is|being) used by|not (?:yet|ready|empty)|blocked|blocking|paused|suspended|postpon|draining|active connections)/i;
/** Skipping is routine, unless it is the object or its deletion that is skipped. */
const SKIPPING =
  /\b(?:skip|ignor)\w* (?:it\b|the |this |reconcil|delet|clean|finaliz|remov|object|resource)|[,;] (?:skipp|ignor)ing\b|\b(?:not|won't|will not) (?:be )?(?:delet|remov|reconcil|take)|\bnot (?:managed|handled|responsible)/i;
const SUCCESS =
  /\bsuccessfully (?:reconciled|deleted|finalized|synced|detached|removed|unmounted|cleaned)|\b(?:reconcil|delet|finaliz|clean|detach|unmount|handler)[^:]{0,60}\b(?:succe(?:eded|ssful)|is successful)|\bremoved (?:the )?finalizer|\bfinalizers? removed/i;

export function meaningOf({ level, text, hasError }: Entry): Meaning {
  if (!text) return undefined;
  if (level === 'error' || hasError || (FAILURE.test(text) && !NO_FAILURE.test(text))) return 'error';
  if (WAITING.test(text) || SKIPPING.test(text)) return 'waiting';
  if (SUCCESS.test(text)) return 'success';
  return level === 'warning' ? 'waiting' : undefined;
}

/** A retry mends these, or another line has the real error. */
const VAGUE =
  /the object has been modified|context canceled$|^Retrying .{0,400}, failure \d+$|^Requeu[\w ]{0,200} failed$|playbook task failed|event runner on failed|received failed task event|exit status \d+(?:, requeu\w+)?$|^(?:\w+ ){0,2}(?:failed|error)\W*$|"?Event occurred/i;

export function isVague({ text }: Entry): boolean {
  return VAGUE.test(text);
}

/** The same for two lines that differ only in counts, times and IDs. */
export function patternOf({ text }: Entry): string {
  return text.slice(0, LONGEST_QUOTE).replace(/\b\w*\d[\w.-]*/g, '0');
}

/** Masks before it shortens, so that no credential is cut in two and then missed. */
export function quoteOf({ text }: Entry): string {
  const line = mask(
    sanitize(
      mask(text)
        .replace(/\\{1,8}"/g, '"')
        .replace(/\\{1,8}[nt]/g, ' '),
    ),
  ).replace(/(?:\s|-{8,})+/g, ' ');
  if (line.length <= LONGEST_QUOTE) return line;
  return withoutMiddle(
    line.replace(/\S+/g, (word) => withoutMiddle(word, LONGEST_WORD)),
    LONGEST_QUOTE,
  );
}
