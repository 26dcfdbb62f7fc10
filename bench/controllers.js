// How many API calls the search for a finalizer's controller adds to `why`, among 2,000 roles and bindings.
import pMap from 'p-map';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { LabProxy } from '#test/lab/proxy.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { printTable } from './support/figures.js';
import { range } from './support/range.js';

const GROUP = 'widgetry.example';
const POLICY = writePolicy({ watchdog: { stuckAfter: '0s' } });
const OBJECTS_OF_EACH_RBAC_KIND = 500;
/** The search makes no other call that `why` would not make anyway. */
const SEARCHED = /^\/apis\/[^/]+\/v1\/((cluster)?role(binding)?s|deployments|statefulsets|daemonsets|leases)$/;

const isOfSearch = ({ path }) => SEARCHED.test(path) || path === '/api/v1/namespaces/ops/pods';

async function grant({ admin }, name, group, namespace) {
  const kind = namespace ? 'Role' : 'ClusterRole';
  const rules = [{ apiGroups: [group], resources: ['widgets'], verbs: ['list', 'watch', 'patch'] }];
  await admin.create({ kind, metadata: { namespace, name }, rules });
  await admin.create({
    kind: `${kind}Binding`,
    metadata: { namespace, name },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name },
    subjects: [{ kind: 'ServiceAccount', namespace: 'ops', name }],
  });
}

async function measure(proxy, words, stuck) {
  const from = proxy.requests.length;
  const args = ['why', ...words, '--kubeconfig', proxy.kubeconfig(), '--policy', POLICY, '-o', 'json'];
  const { diagnoses } = JSON.parse((await graceguard(args)).stdout);
  const gone = diagnoses.filter(({ controller }) => controller?.state === 'gone').length;
  if (gone !== stuck) throw new Error(`why ${words.join(' ')} found the controller of ${gone} objects, not ${stuck}`);
  const calls = proxy.requests.slice(from);
  return [`${stuck} stuck`, calls.filter(isOfSearch).length, calls.length];
}

export default async function controllers() {
  const lab = await Lab.start({ controllers: false });
  const proxy = await LabProxy.start(lab);
  try {
    const namespaces = ['shop-0', 'shop-1', 'shop-2'];
    await Promise.all(['ops', ...namespaces].map((name) => lab.namespace(name)));
    const widgets = await defineKind(lab, 'Widget', GROUP);
    const unrelated = (index) =>
      Promise.all([undefined, 'ops'].map((namespace) => grant(lab, `app-${index}`, `app-${index}.example`, namespace)));
    await pMap(range(0, OBJECTS_OF_EACH_RBAC_KIND), unrelated, { concurrency: 16 });
    // A controller that is gone costs the most: its ServiceAccount's pods are looked for too.
    await grant(lab, 'zebra', GROUP);
    const strand = async (index) =>
      lab.admin.delete(await lab.admin.create(widgets.make(namespaces[index % namespaces.length], `widget-${index}`)));
    await pMap(range(0, 60), strand, { concurrency: 16 });
    const one = await measure(proxy, ['widget/widget-0', '-n', 'shop-0'], 1);
    await lab.admin.delete(widgets.crd);
    const many = await measure(proxy, [`crd/widgets.${GROUP}`], 60);
    printTable(
      ['Among 2,000 roles and bindings', 'Objects', 'Calls of the search', 'All calls'],
      [
        ['`why widget/NAME`', ...one],
        ['`why crd/NAME`, instances in 3 namespaces', ...many],
      ],
    );
  } finally {
    await Promise.all([proxy.stop(), lab.stop()]);
  }
}
