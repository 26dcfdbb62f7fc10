// The table of known finalizers, against the names that their projects use.
import t from 'tap';
import { ROWS } from '#src/vendors/finalizers/index.js';
import { finalizerRowOf } from '#src/vendors/finalizers.js';
import { NAMES } from './names.js';

const names = Object.values(NAMES).flat();
const patternsOf = (rows) => rows.map(({ name }) => name.source);
const adviceOf = ({ wayOut, clusterScopedWayOut, byDesign, undo, hints = {} }) =>
  [wayOut, clusterScopedWayOut, byDesign, undo, ...Object.values(hints)].filter(Boolean);

t.test('each real name has its owner', async (t) => {
  t.same(
    names.map((name) => [name, finalizerRowOf(name)?.owner]),
    Object.entries(NAMES).flatMap(([owner, owned]) => owned.map((name) => [name, owner])),
  );
});

t.test('each row is the first match of a real name', async (t) => {
  const reached = new Set(names.map(finalizerRowOf));
  t.same(patternsOf(ROWS.filter((row) => !reached.has(row))), []);
});

t.test('a name that only resembles a known one has no row', async (t) => {
  const strangers = ['', 'finalizer', 'example.com/orphan', 'gardener.example.com/cleanup', 'longhorn.io.example.com'];
  t.same(strangers.filter(finalizerRowOf), []);
});

t.test('the answer is the same after more names than are remembered', async (t) => {
  const before = names.map(finalizerRowOf);
  const many = Array.from({ length: 1500 }, (_, index) => `example.com/${index}`);
  t.same(many.filter(finalizerRowOf), []);
  t.same(names.map(finalizerRowOf), before);
});

t.test('advice is in whole sentences of at most 45 words, and a cost completes one', async (t) => {
  const isBrief = (text) => /^[A-Z].*\.$/.test(text) && text.split(' ').length <= 45;
  t.same(
    ROWS.flatMap(adviceOf).filter((text) => !isBrief(text)),
    [],
  );
  t.same(patternsOf(ROWS.filter(({ cost }) => !/^[a-z].*[^.]$/.test(cost))), []);
});

t.test('a separate controller has a name to tell it from the main one', async (t) => {
  t.same(patternsOf(ROWS.filter(({ apart, runsAs }) => apart && !runsAs)), []);
});
