// Runs a command against the real API server to record its requests, and then again for each one, failing that request.
//
// A run takes a seeded sample. GRACEGUARD_FAULTS=all tries every request with every fault, a number sets the size of
// the sample, and GRACEGUARD_SEED chooses another sample.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { graceguard } from '#test/support/cli.js';
import { LabProxy } from './proxy.js';

/** How the API server words each failure. None has a Retry-After header, so the client does not wait and retry. */
const STATUSES = {
  403: { reason: 'Forbidden', message: 'forbidden: the user cannot read this resource' },
  500: { reason: 'InternalError', message: 'Internal error occurred: etcdserver: leader changed' },
  504: { reason: 'Timeout', message: 'Timeout: request did not complete within the allotted timeout' },
};

/** With `hang`, nothing answers and the client has to time out. That takes real time, so few requests get it. */
const HANG = 'hang';
const HANG_TIMEOUT = '3s';

/** These differ from run to run, or between the pages of one list. */
const VOLATILE_PARAMETERS = ['limit', 'continue', 'resourceVersion', 'timeoutSeconds'];
const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** Counts across commands, so that no two scenes in one lab share an id. */
let scenes = 0;

/** Gives a function that names each request of one run, such as `GET /api/v1/nodes/w1 #2` for the second such GET. */
function requestNamer(id) {
  const counts = new Map();
  return ({ method, path, query }) => {
    const parameters = Object.entries(query).filter(([key]) => !VOLATILE_PARAMETERS.includes(key));
    const search = parameters.map((pair) => pair.join('=')).join('&');
    const exact = `${method} ${path}${search && `?${search}`}`.replace(UID, 'UID');
    const general = id ? exact.replaceAll(id, 'ID') : exact;
    const count = (counts.get(general) ?? 0) + 1;
    counts.set(general, count);
    return { name: `${general} #${count}`, method, path, count };
  };
}

function inject(fault, call, response) {
  if (fault === HANG) return once(response, 'close');
  call.status = fault;
  response.writeHead(fault, { 'content-type': 'application/json' });
  response.end(
    JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', code: fault, ...STATUSES[fault] }),
  );
}

async function runOnce(proxy, scene, kubeconfig, { request, fault } = {}) {
  const [nameOf, requests] = [requestNamer(scene.id), []];
  const remove = proxy.intercept((call, response) => {
    requests.push(nameOf(call));
    if (requests.at(-1).name === request?.name) return inject(fault, call, response);
  });
  const timeout = fault === HANG ? ['--request-timeout', HANG_TIMEOUT] : [];
  const args = [...scene.args, '--kubeconfig', kubeconfig, ...timeout];
  const result = await graceguard(args, { input: scene.input }).finally(remove);
  const json = result.stdout.startsWith('{') ? JSON.parse(result.stdout) : undefined;
  return { ...result, json, requests };
}

function seededOrder(items, seed, nameOf) {
  const rank = (item) =>
    createHash('sha256')
      .update(`${seed} ${nameOf(item)}`)
      .digest('hex');
  return items.toSorted((a, b) => rank(a).localeCompare(rank(b)));
}

/** A sample has no request twice, and takes the lookups of objects before discovery, which is most of the requests. */
function chooseTrials(requests, { sample, hangs }) {
  const { GRACEGUARD_FAULTS: size = sample, GRACEGUARD_SEED: seed = '1' } = process.env;
  if (size !== 'all' && !/^[1-9]\d*$/.test(size)) throw new Error('GRACEGUARD_FAULTS must be "all" or a number');
  const isDiscovery = ({ path }) => /^\/(version|api(\/v1)?|apis(\/[^/]+){0,2})$/.test(path);
  const shuffled = seededOrder(requests, seed, ({ name }) => name);
  const [lookups, discovery] = [shuffled.filter((each) => !isDiscovery(each)), shuffled.filter(isDiscovery)];
  const ordered = [...lookups.slice(0, 3), ...discovery.slice(0, 1), ...lookups.slice(3), ...discovery.slice(1)];
  const faults = Object.keys(STATUSES).map(Number);
  const refused =
    size === 'all'
      ? ordered.flatMap((request) => faults.map((fault) => ({ request, fault })))
      : ordered.slice(0, Number(size)).map((request, index) => ({ request, fault: faults[index % faults.length] }));
  const hung = ordered.slice(0, size === 'all' ? Math.max(hangs, 2) : hangs);
  return [...refused, ...hung.map((request) => ({ request, fault: HANG }))];
}

/**
 * Yields `{ label, request, fault, result, baseline, scene }` for each run in which a request was failed. `result` and
 * `baseline` (the run with no fault) have `code`, `stdout`, `stderr`, `output`, `requests` and, with -o json, `json`.
 *
 * `command` is the arguments of a command that changes nothing. For an operation, it is a function that arranges fresh
 * objects before each run. It gets an id such as `f007x` for their names, and returns `{ args, input, ...more }`.
 * That comes back as `scene`. Requests are matched between runs without regard to the id, or to UIDs.
 *
 * Options: `user`; `sample`, the number of runs; `hangs`, how many more runs wait for the client's own timeout;
 * `only(request)`, which requests to fail; `repeats`, how many of a series of equal requests to fail, as when polling.
 */
export async function* eachFault(lab, command, options = {}) {
  const { user = 'alice', sample = 6, hangs = 0, repeats = 3, only = () => true } = options;
  const arrange = async () => {
    if (Array.isArray(command)) return { args: command };
    const id = `f${String(++scenes).padStart(3, '0')}x`;
    return { id, ...(await command(id)) };
  };
  const proxy = await LabProxy.start(lab);
  // Printed commands name the kubeconfig, so every run must have the same one.
  const kubeconfig = proxy.kubeconfig(user);
  try {
    const baseline = await runOnce(proxy, await arrange(), kubeconfig);
    const candidates = baseline.requests.filter((request) => request.count <= repeats && only(request));
    let injected = 0;
    for (const { request, fault } of chooseTrials(candidates, { sample, hangs })) {
      const scene = await arrange();
      const result = await runOnce(proxy, scene, kubeconfig, { request, fault });
      // A poll may end sooner than it did in the baseline.
      if (!result.requests.some(({ name }) => name === request.name)) continue;
      injected++;
      yield { label: `${fault} on ${request.name}`, request, fault, result, baseline, scene };
    }
    if (injected === 0) throw new Error(`no request was failed. With no fault, the output was:\n${baseline.output}`);
  } finally {
    await proxy.stop();
  }
}
