import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ROOT } from '#test/support/cli.js';
import { anchorsOf, page, relativeLinksOf } from './markdown.js';

const manual = readdirSync(join(ROOT, 'docs'), { recursive: true }).filter((file) => file.endsWith('.md'));

function brokenLinks(from, text) {
  return relativeLinksOf(text).filter((link) => {
    const [path, anchor] = decodeURI(link).split('#');
    const target = path ? join(dirname(from), path) : from;
    if (!existsSync(join(ROOT, target))) return true;
    return Boolean(anchor) && target.endsWith('.md') && !anchorsOf(page(target)).includes(anchor);
  });
}

t.test('a missing file or heading is noticed', async (t) => {
  const text = '[`a`](gone.md) [b](README.md#gone) [c](#options) [d](https://example.com) `[e](code.md)`';
  t.strictSame(brokenLinks('docs/rules/README.md', text), ['gone.md', 'README.md#gone']);
});

t.test('every relative link leads to a file and heading that exist', async (t) => {
  for (const file of ['README.md', 'CONTRIBUTING.md', ...manual.map((name) => join('docs', name))])
    t.strictSame(brokenLinks(file, page(file)), [], file);
});

t.test('the index leads to every page that has no index of its own', async (t) => {
  const linked = relativeLinksOf(page('docs/README.md'));
  const unlisted = manual.filter((file) => !/^README|^(rules|causes)\/(?!README)/.test(file) && !linked.includes(file));
  t.strictSame(unlisted, []);
});
