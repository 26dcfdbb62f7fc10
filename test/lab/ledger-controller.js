// A controller for Ledgers, which runs in a pod. Before it removes its finalizer, it must reach the Ledger's database on
// its own loopback. It logs as controller-runtime does. SIGUSR2 crashes it. After the first crash it waits for a Lease,
// and says nothing about any Ledger. After the second, it crashes at the end of every pass.
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const { KUBERNETES_SERVICE_HOST, NAMESPACE } = process.env;
const LEDGERS = `https://${KUBERNETES_SERVICE_HOST}/apis/books.example.com/v1/namespaces/${NAMESPACE}/ledgers`;
const token = readFileSync('/var/run/secrets/kubernetes.io/serviceaccount/token', 'utf8');
const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/merge-patch+json' };

const log = (level, msg, fields) => console.log(JSON.stringify({ level, ts: new Date(), msg, ...fields }));

async function finalize({ metadata: { name, namespace }, spec }) {
  const about = { controller: 'ledger', controllerKind: 'Ledger', Ledger: { name, namespace }, namespace, name };
  try {
    const database = connect(spec.port, '127.0.0.1');
    await once(database, 'connect');
    database.destroy();
    await fetch(`${LEDGERS}/${name}`, { method: 'PATCH', headers, body: '{"metadata": {"finalizers": null}}' });
    log('info', 'Removed the finalizer', about);
  } catch (error) {
    const text = `dropping the tables in postgres://app:${process.env.PASSWORD}@127.0.0.1: ${error.message}`;
    log('error', 'Reconciler error', { ...about, error: text });
  }
}

function crash() {
  appendFileSync('/state/crashes', 'x');
  throw new TypeError('the connection pool is closed');
}

const crashes = readFileSync('/state/crashes', { flag: 'a+' }).length;
process.on('SIGUSR2', crash);
log('info', 'Attempting to acquire leader lease');
if (crashes === 1) await sleep(3_600_000);
log('info', 'Starting workers');
for (;;) {
  const { items } = await (await fetch(LEDGERS, { headers })).json();
  for (const ledger of items.filter(({ metadata }) => metadata.deletionTimestamp)) await finalize(ledger);
  if (crashes > 1) crash();
  await sleep(5000);
}
