// Markdown in which text from a cluster stays text. A backslash does not stop a code host from linking an @mention, a
// #reference or a URL. A code span does, and leaves the characters as they were for whoever copies them.
import { sanitize } from '../../util/text.ts';

/** A word that means nothing to Markdown or to a code host. GitHub links `GH-12` as it does `#12`. */
const PLAIN_WORD = /^(?!gh-\d)[\p{L}\p{N}][\p{L}\p{N}'%(),-]*$/iu;
/** A sentence may end with a command, which is then one span. */
const BEFORE_COMMAND = /(?<=: )(?=(?:kubectl|helm) )/;

/** More backticks than the text has in a row. */
function fenceFor(text: string, least: number): string {
  const runs = text.match(/`+/g) ?? [];
  return '`'.repeat(runs.reduce((length, run) => Math.max(length, run.length + 1), least));
}

function codeSpan(text: string): string {
  const fence = fenceFor(text, 1);
  const padding = fence.length > 1 ? ' ' : '';
  return `${fence}${padding}${text}${padding}${fence}`;
}

/** The punctuation round a word stays outside its span. */
function wordOf(word: string): string {
  const start = word.search(/[^("']|$/);
  let end = word.length;
  while (end > start && `)"'.,:;?`.includes(word.charAt(end - 1))) end--;
  const core = word.slice(start, end);
  return core === '' || PLAIN_WORD.test(core) ? word : `${word.slice(0, start)}${codeSpan(core)}${word.slice(end)}`;
}

/** One line of text, for a heading, a paragraph or an item of a list. */
export function inline(text: string): string {
  const line = sanitize(text).trim();
  const start = line.search(BEFORE_COMMAND);
  const prose = (start < 0 ? line : line.slice(0, start)).replace(/\S+/g, wordOf);
  // At the start of a line, `1.` would open a list.
  return prose.replace(/^(\d+)([.)])(?= |$)/, '$1\\$2') + (start < 0 ? '' : codeSpan(line.slice(start)));
}

export function codeBlock(language: string, text: string): string {
  const fence = fenceFor(text, 3);
  return `${fence}${language}\n${text}\n${fence}`;
}

export function heading(level: number, text: string): string {
  return `${'#'.repeat(level)} ${inline(text)}`;
}

/** `blocks` are Markdown already. */
export function listItem(marker: string, blocks: readonly string[]): string {
  return `${marker} ${blocks.join('\n').replaceAll('\n', `\n${' '.repeat(marker.length + 1)}`)}`;
}

export function bullets(texts: readonly string[]): string {
  return texts.map((text) => `- ${inline(text)}`).join('\n');
}

/** Parsers disagree about a pipe after backslashes, so no cell has one. An entity works only outside a span. */
function cellOf(text: string): string {
  return sanitize(text).replace(/[^|]+|\|/g, (part) => (part === '|' ? '&#124;' : part.replace(/\S(.*\S)?/, inline)));
}

export function table(columns: readonly string[], rows: readonly (readonly string[])[]): string {
  const cells = [columns, columns.map(() => '---'), ...rows.map((row) => row.map(cellOf))];
  return cells.map((row) => `| ${row.join(' | ')} |`).join('\n');
}

/** Leaves out the blocks that are empty. */
export function documentOf(blocks: readonly (string | false)[]): string {
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
