import t from 'tap';
import { lineOf } from '#src/admission/response.js';
import { parsePolicy } from '#src/policy/load.js';
import { RULES } from '#src/rules/index.js';
import { judgeCase, TABLES } from '#test/unit/rules/engine.js';
import { blocksOf, page, pagesIn, rowsOf } from './markdown.js';

const defaultOf = ({ action, denyAutomation }) => (denyAutomation ? `${action}, automation too` : action);

t.test('every rule has a page, and every page a rule', async (t) => {
  t.strictSame(pagesIn('docs/rules'), RULES.map(({ id }) => id).sort());
});

t.test('the index lists the rules with their defaults', async (t) => {
  const [table] = page('docs/rules/README.md').split('## Options');
  t.strictSame(
    rowsOf(table).map((row) => row.slice(0, 2)),
    RULES.map((rule) => [rule.id, defaultOf(rule)]),
  );
});

for (const rule of RULES) {
  t.test(`the page of ${rule.id} is true to the code`, async (t) => {
    const text = page(`docs/rules/${rule.id}.md`);
    const { findings } = await judgeCase(rule.id, TABLES.get(rule.id).cases[0]);
    t.match(text, `Default: ${defaultOf(rule)}.`);
    t.strictSame(
      blocksOf(text, 'text').map((block) => block.trim().replaceAll('\n', ' ')),
      findings.map(lineOf),
      'it quotes what the first case produces',
    );
    t.strictSame(
      rowsOf(text.split('## Options')[1] ?? '').map((row) => row.slice(0, 2)),
      Object.entries(rule.options ?? {}).map(([name, schema]) => [name, `\`${JSON.stringify(schema.default)}\``]),
      'it lists each option with its default',
    );
  });
}

t.test('the policy snippets are valid', async (t) => {
  for (const name of ['README', ...pagesIn('docs/rules')]) {
    for (const snippet of blocksOf(page(`docs/rules/${name}.md`), 'yaml')) {
      const text = `apiVersion: graceguard.dev/v1\nkind: Policy\n${snippet}`;
      await t.resolves(parsePolicy([{ file: `${name}.yaml`, text }], name), name);
    }
  }
});
