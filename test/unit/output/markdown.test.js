// `why -o markdown`, read back with a real Markdown parser and drawn with the real Mermaid.
import fc from 'fast-check';
import { marked } from 'marked';
import mermaid from 'mermaid';
import t from 'tap';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { WHY_FORMATS } from '#src/commands/why/formats.js';
import { answerWhy } from '#src/commands/why/why.js';
import { flowchartOf } from '#src/output/markdown/mermaid.js';
import { bullets, codeBlock, heading, table } from '#src/output/markdown/syntax.js';
import { timelineOf } from '#src/output/markdown/timeline.js';
import { waitGraphBlocks } from '#src/output/markdown/why.js';
import { renderWaitGraphs } from '#src/output/why-text.js';
import { Policy } from '#src/policy/policy.js';
import { sanitize } from '#src/util/text.js';
import { fixture, readFixture } from '#test/support/cases.js';
import { graceguard } from '#test/support/cli.js';
import { holds } from '#test/support/files.js';
import { explainEverything, SAVED_CLUSTERS } from '#test/support/saved-clusters.js';

const HOSTILE = [
  '<img src=x onerror=alert(1)> <!-- &amp; &#60;',
  '[a](http://example.com) ![b](c) [^1] <http://example.com>',
  'https://example.com www.example.com me@example.com',
  '@team #12 GH-12 org/repo#1 :smile: $x$ $$y$$',
  'a|b \\| c\\\\|d',
  '``` `x` ````sh',
  '**a** _b_ ~~c~~ \\',
  'one\n\n# two\r\n```\n- three',
  'abc\u202edef\u2066\x1b[31m',
  '1. item',
  '--- end',
  '"] --> x["y',
  '%%{init: {"theme":"dark"}}%% click n0 href',
  'direction LR',
  'style a:#f00; #quot; fa:fa-user',
  '日本語 😀',
];
/** Outside code, these would notify someone or link somewhere. */
const ACTIVE = /[@#$<]|:\w+:|:\/\/|www\.|\bgh-\d/i;

function tokensOf(markdown) {
  const tokens = [];
  void marked.walkTokens(marked.lexer(markdown), (token) => void tokens.push(token));
  return tokens;
}
const ofType = (markdown, type) => tokensOf(markdown).filter((token) => token.type === type);
const blocksIn = (markdown, lang) => ofType(markdown, 'code').flatMap((each) => (each.lang === lang ? each.text : []));

const ENTITIES = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };
/** What a reader of this HTML or SVG sees. */
const seenIn = (html) =>
  html
    .replace(/<style>.*?<\/style>|<[^>]*>/gs, '')
    .replace(/&(?:#(\d+)|(\w+));/g, (all, code, name) => (code ? String.fromCodePoint(code) : (ENTITIES[name] ?? all)));
const squeezed = (text) => text.replace(/\s/g, '');
const tagsIn = (html) => [...html.matchAll(/<(\w+|!)/g)].map(([, tag]) => tag).filter((tag) => tag !== 'code');
const proseIn = (html) => seenIn(html.replace(/<code.*?<\/code>/gs, ' '));

function staysText(text) {
  const places = [
    [heading(2, text), ['h2']],
    [bullets([text]), ['ul', 'li']],
    [table([''], [[text]]), ['table', 'thead', 'tr', 'th', 'tbody', 'tr', 'td']],
  ];
  return places.every(([markdown, tags]) => {
    const html = marked.parse(markdown);
    const isSame = squeezed(seenIn(html)) === squeezed(sanitize(text));
    return isSame && String(tagsIn(html)) === String(tags) && !ACTIVE.test(proseIn(html));
  });
}

async function outcomeOf(items, now, question = { targets: [], allKinds: true }) {
  const contents = new DumpContents();
  for (const item of items) contents.add(item);
  const view = dumpView(contents, Date.parse(now));
  return { ...(await answerWhy(question, { view, policy: new Policy() })), question, now: view.now() };
}

const node = (name, heldBy = [], more = {}) => ({
  diagnosis: { apiVersion: 'v1', kind: 'ConfigMap', name, cause: 'content-finalizer', nextSteps: [], ...more },
  heldBy,
  ownSteps: true,
  via: 'content',
});

t.test('text stays text in a heading, a list and a table', async (t) => {
  for (const text of HOSTILE) t.ok(staysText(text), JSON.stringify(text));
  const piece = fc.constantFrom(...'`*_[]()<>!|\\#@&;:."\'-+=~$ \n1a', '```', 'www', '://', ': kubectl ', 'gh-1');
  const texts = fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join(''));
  await holds(t, 'and so does any mix of markup', fc.property(texts.filter(squeezed), staysText), 1000);
  for (const text of HOSTILE) t.strictSame(blocksIn(codeBlock('sh', text), 'sh'), [text.replace('\r', '')]);
  t.equal(bullets(['Or run: kubectl get pod a -o json']), '- Or run: `kubectl get pod a -o json`');
});

t.test('hostile names and messages change nothing but the words of an answer', async (t) => {
  const answerFor = async (text) => {
    const metadata = { name: text, uid: 'u', deletionTimestamp: '2026-06-01T11:00:00Z', finalizers: ['a.example/b'] };
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name: 'e', namespace: 'default' },
      involvedObject: { kind: 'Widget', name: text },
      type: 'Warning',
      reason: 'SyncFailed',
      message: text,
      lastTimestamp: '2026-06-01T11:30:00Z',
    };
    const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata };
    return outcomeOf([widget, event], '2026-06-01T12:00:00Z');
  };
  const plain = marked.parse(WHY_FORMATS.markdown(await answerFor('plain')));
  for (const text of HOSTILE) {
    const outcome = await answerFor(text);
    const markdown = WHY_FORMATS.markdown(outcome);
    const html = marked.parse(markdown);
    t.strictSame(tagsIn(html), tagsIn(plain), JSON.stringify(text));
    t.notMatch(proseIn(html), ACTIVE);
    t.notMatch(markdown.replaceAll('\n', ''), /[\p{Cc}\p{Cf}]/u);
    const commands = blocksIn(markdown, 'sh');
    const asText = WHY_FORMATS.text(outcome).match(/(?<=^ {7}(or: )?)kubectl.*/gm);
    t.strictSame(commands, asText, 'each command is as the text has it');
    const { svg } = await mermaid.render('id', blocksIn(markdown, 'mermaid')[0]);
    t.ok(squeezed(seenIn(svg)).includes(squeezed(sanitize(text))), 'Mermaid draws the name as it is');
    t.notMatch(svg, /<(a|img|image|script|math|b|i|em|strong)[ >]/);
  }
});

t.test('saved clusters give a graph that parses, and every command of the text', async (t) => {
  for (const { id, list } of SAVED_CLUSTERS.filter(({ id }) => /^(blockers|partial|reports)/.test(id))) {
    const { chains, view } = await explainEverything(list);
    if (chains.length === 0) continue;
    const markdown = waitGraphBlocks(chains, { qualify: true, read: list.items, now: view.now() }).join('\n\n');
    const [source] = blocksIn(markdown, 'mermaid');
    t.ok(await mermaid.parse(source), id);
    t.notMatch(source, /\|"waits for"\|/, 'every edge has a kind');
    const shown = blocksIn(markdown, 'sh');
    const commands = renderWaitGraphs(chains, { qualify: true }).match(/(?<=^ {7}(or: )?)(?!or: )\S.*/gm) ?? [];
    t.strictSame(
      commands.filter((command) => !shown.includes(command)),
      [],
    );
    t.equal(/.*(undefined|NaN|1970-).*/.exec(markdown)?.[0], undefined);
  }
});

t.test('the graph has the kind of each edge, and marks the root', async (t) => {
  const { items } = readFixture('blockers/replacement-waits-for-dead-node.json');
  const question = { targets: [{ name: 'app-5d9f-new' }], namespace: 'shop' };
  const { source } = flowchartOf((await outcomeOf(items, '2026-06-01T12:00:00Z', question)).graphs);
  t.match(source.split('\n').slice(2), [
    /n0\["pod\/app-5d9f-new<br>in shop<br>replacement-waits"\]$/,
    /n0 -->\|"volume"\| n1\["volumeattachment\/.*"\]$/,
    /n1 -->\|"pod"\| n2\["pod\/app-5d9f-old<br>in shop<br>node-unreachable \(root cause\)"\]:::root$/,
    /n2 -\.->\|"runs on"\| n3\(\["node\/node-a"\]\)$/,
  ]);
  const shared = node('shared', [], { controller: { name: 'deployment/op', namespace: 'ops', state: 'failing' } });
  const diamond = flowchartOf([node('top', [node('a', [shared]), node('b', [shared])])]).source;
  t.equal(diamond.match(/configmap\/shared/g).length, 1, 'an object that two wait for is one box');
  t.match(diamond, /-\.->\|"controller"\| n\d\(\["deployment\/op<br>in ops<br>state failing"\]\)/);
});

t.test("a large graph is cut to Mermaid 11's limits, and says by how much", async (t) => {
  for (const name of ['short', '語'.repeat(200)]) {
    const content = Array.from({ length: 700 }, (_, index) => node(`${index}${name}`));
    const { source, omitted } = flowchartOf([node('top', content)]);
    const edges = source.match(/-->/g).length;
    t.ok(edges <= 500 && source.length <= 50_000, `${edges} edges, ${source.length} characters`);
    t.ok(edges > 490 || source.length > 49_000, 'and no further');
    t.equal(edges + omitted, 700);
    t.ok(await mermaid.parse(source));
  }
});

t.test('the timeline has the node, the deletion, its deadlines and the Events, in order', async (t) => {
  const { items } = readFixture('real-node/statefulset-on-dead-node.json');
  const about = { kind: 'Pod', namespace: 'sts', name: 'stuck-0' };
  const event = (name, more) => ({
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { namespace: 'sts', name },
    involvedObject: about,
    type: 'Warning',
    lastTimestamp: '2026-12-25T05:02:00Z',
    ...more,
  });
  const extra = [
    event('earlier', { reason: 'OfAnotherPod', involvedObject: { ...about, uid: 'other' } }),
    event('hook', { reason: 'FailedPreStopHook', message: 'what the hook printed' }),
    event('secret', { reason: 'Failed', message: 'GET https://user:hunter2pass@db' }),
  ];
  const question = { targets: [{ name: 'stuck-0' }], namespace: 'sts' };
  const { graphs, read, now } = await outcomeOf([...items, ...extra], '2026-12-25T05:02:18Z', question);
  const linesOf = (moments) =>
    moments.map((each) => `${new Date(each.at).toJSON().slice(14, 19)} ${each.about} ${each.text}`);
  const lines = linesOf(timelineOf(graphs, read, now));
  const expected = [
    '00:47 node/node1 Last renewal of its lease',
    '01:40 pod/stuck-0 Deletion requested',
    '01:40 pod/stuck-0 Event NodeNotReady: Node is not ready',
    '01:40 node/node1 Ready became Unknown (NodeStatusUnknown)',
    '01:40 node/node1 Taint node.kubernetes.io/unreachable:NoExecute added',
    '01:45 pod/stuck-0 The grace period of 5s ended',
    '02:00 pod/stuck-0 Event FailedPreStopHook',
    '02:40 pod/stuck-0 Will count as stuck',
  ];
  t.strictSame(
    lines.filter((line) => expected.includes(line)),
    expected,
  );
  t.match(lines.join('\n'), /Event Failed: GET/);
  t.notMatch(lines.join('\n'), /OfAnotherPod|hunter2pass|Event (Pulled|Started)/);
  const error = { class: 'forbidden', source: 'Log/ops/op-1', text: 'no access', at: now };
  t.strictSame(linesOf(timelineOf([node('a', [], { error })], [], now)), [
    '02:18 configmap/a Last error (forbidden, from Log/ops/op-1): no access',
  ]);
});

t.test('the timeline has the conditions that fail, and not those that report success', async (t) => {
  const { items, capturedAt } = readFixture('readme/shop.json');
  const { graphs, read, now } = await outcomeOf(items, capturedAt, { targets: [{ type: 'ns', name: 'shop' }] });
  const conditions = timelineOf(graphs, read, now).filter(({ text }) => text.startsWith('Condition'));
  t.match(conditions, [{ about: 'namespace/shop', text: /^Condition NamespaceDeletionContentFailure=True/ }]);
  t.equal(conditions.length, 1);
});

t.test('failed reads are in the page, and never "nothing is stuck"', async (t) => {
  const gaps = [{ verb: 'list', resource: 'widgets', reason: 'ask @admin', forbidden: true }];
  const outcome = { graphs: [], notes: [], read: [], gaps, now: 0, question: { targets: [], allKinds: true } };
  t.equal(
    WHY_FORMATS.markdown({ ...outcome, blindSpots: gaps }),
    '**Cannot tell whether anything is stuck, because some reads failed.**\n\n' +
      '## Failed reads\n\n- Could not list widgets: ask `@admin`.\n',
  );
  t.equal(WHY_FORMATS.markdown({ ...outcome, gaps: [], blindSpots: [] }), 'Nothing is stuck.\n');
});

t.test('the command prints it, with the exit code of the other formats', async (t) => {
  const file = fixture('blockers/replacement-waits-for-dead-node.json');
  const { code, stdout } = await graceguard(['why', 'app-5d9f-new', '-n', 'shop', '-f', file, '-o', 'markdown']);
  t.equal(code, 1);
  t.match(
    ofType(stdout, 'heading').map(({ text }) => text),
    [/app-5d9f-new` cannot start/, /app-5d9f-old` has been stuck/, 'What waits for what', 'Timeline', 'Notes'],
  );
  t.match(stdout, /\*\*Cause:\*\*.*\*\*Force delete: UNSAFE\.\*\*.*\*\*Fix:\*\*.*\*\*Avoid:\*\*/s);
});
