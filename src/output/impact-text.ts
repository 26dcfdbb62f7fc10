import type { Section } from '../explain/impact-report.ts';
import { sanitize } from '../util/text.ts';
import type { Style } from './style.ts';

/** `sanitize` would trim the indent of a line that is not ASCII, as a line of the tree is. */
function indented(line: string): string {
  return `  ${' '.repeat(line.length - line.trimStart().length)}${sanitize(line.trimStart())}\n`;
}

export function renderImpact(sections: readonly Section[], style: Style): string {
  return sections
    .map(({ title, tone, lines }) => `${style(tone, sanitize(title))}\n${lines.map(indented).join('')}`)
    .join('\n');
}
