import t from 'tap';
import { readIncidentState, writeIncidentState } from '#src/watchdog/notify/incident-state.js';
import { incidentsOf, MAX_OPEN } from '#src/watchdog/notify/incidents.js';

const NOW = 1000;

const stuck = (node, { cause = 'node-unreachable', notifyAt = 500 } = {}) => ({
  root: { cause, node, namespace: 'shop', name: 'web' },
  notifyAt,
});

function sizes(all, { open = {}, massOutage = false } = {}) {
  const incidents = incidentsOf(all, { open: new Map(Object.entries(open)), massOutage, now: NOW });
  return Object.fromEntries([...incidents].map(([subject, members]) => [subject, members.length]));
}

t.test('objects are grouped by where the repair is', async (t) => {
  const causes = ['kill-failed', 'not-reaped', 'finalizer', 'admission-blocked'];
  t.same(sizes(causes.map((cause) => stuck('a', { cause }))), { 'node/a': 2, 'namespace/shop': 1, admission: 1 });
});

t.test('an incident opens when its first object is due, and stays open while any is stuck', async (t) => {
  const late = stuck('a', { notifyAt: NOW + 1 });
  t.same(sizes([late]), {});
  t.same(sizes([late, stuck('a')]), { 'node/a': 2 });
  t.same(sizes([late], { open: { 'node/a': 0, 'node/b': 0 } }), { 'node/a': 1 });
});

t.test('a mass outage takes in the nodes that are down and not yet announced', async (t) => {
  const all = [stuck('a'), stuck('b'), stuck('c'), stuck('d', { cause: 'kill-failed' })];
  t.same(sizes(all, { open: { 'node/a': 0 }, massOutage: true }), { 'node/a': 1, 'mass-outage': 2, 'node/d': 1 });
  t.same(sizes(all.slice(1, 2), { open: { 'mass-outage': 0 } }), { 'node/b': 1 }, 'and gives them up when it ends');
});

t.test('a fault on every node opens a bounded number of incidents', async (t) => {
  const all = Array.from({ length: 500 }, (_, index) => stuck(`n${index}`));
  const first = sizes(all);
  t.same([Object.keys(first).length, first.overflow], [MAX_OPEN + 1, 500 - MAX_OPEN]);
  const rest = all.slice(MAX_OPEN);
  t.same(sizes(rest, { open: { overflow: 600 } }), { overflow: rest.length }, 'room brings no trickle of old news');
  t.match(sizes([...rest, stuck('new', { notifyAt: 700 })], { open: { overflow: 600 } }), { 'node/new': 1 });
});

t.test('the ledger is read back, and one of another version is not guessed at', async (t) => {
  const entries = [{ subject: 'node/a', cluster: 'lab', urlFromEnv: 'URL', format: 'slack', openedAt: 5000 }];
  const text = writeIncidentState(entries);
  t.same(readIncidentState(text), entries);
  const outage = [{ ...entries[0], subject: 'mass-outage', nodes: ['a', 'b'] }];
  t.same(readIncidentState(writeIncidentState(outage)), outage);
  t.match(JSON.parse(writeIncidentState(outage)), { version: 1 }, 'which an older leader can still read');
  for (const bad of [text.replace('"version":1', '"version":2'), text.slice(1), 'null', '{"version":1}'])
    t.equal(readIncidentState(bad), undefined);
  t.same(readIncidentState(text.replace('slack', 'fax')), []);
});
