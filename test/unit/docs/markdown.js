// Reads the manual's pages. Paths are from the repository's root.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '#test/support/cli.js';

const FENCED = /^ *```(\w*)\n([\s\S]*?)^ *```$/gm;

export function page(path) {
  return readFileSync(join(ROOT, path), 'utf8');
}

/** The names of a folder's pages, other than its index. */
export function pagesIn(folder) {
  return readdirSync(join(ROOT, folder))
    .filter((file) => file !== 'README.md')
    .map((file) => file.replace(/\.md$/, ''))
    .sort();
}

export function blocksOf(text, language) {
  return [...text.matchAll(FENCED)].filter((match) => match[1] === language).map((match) => match[2]);
}

export function headingsOf(text) {
  return [...text.replace(FENCED, '').matchAll(/^#+ (.*)/gm)].map((match) => match[1].trim());
}

/** As GitHub makes them: a heading that repeats gets a number. */
export function anchorsOf(text) {
  const slugs = headingsOf(text).map((heading) =>
    heading
      .toLowerCase()
      .replace(/\]\([^)]*\)/g, '')
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier > 0 ? `${slug}-${earlier}` : slug;
  });
}

export function relativeLinksOf(text) {
  const prose = text.replace(FENCED, '').replace(/`[^`\n]*`/g, '');
  return [...prose.matchAll(/\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)/gm)]
    .map((match) => match[1] ?? match[2])
    .filter((target) => !/^[a-z]+:/.test(target));
}

/** The cells of each table row that starts with a name in code, with that name bare. */
export function rowsOf(text) {
  return [...text.matchAll(/^\| \[?`([^`]+)`\S* \| (.*) \|$/gm)].map(([, name, rest]) => [name, ...rest.split(' | ')]);
}
