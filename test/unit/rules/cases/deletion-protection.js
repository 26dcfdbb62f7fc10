import { claim, merged, ownedBy } from '#test/support/objects.js';
import { WIDGETS, widget } from '../widgets.js';
import {
  ago,
  CLAIM,
  db,
  dbPod,
  deleting,
  deletingAll,
  denies,
  evicting,
  NAMESPACE,
  node,
  object,
  passes,
  ROBOT,
  retaining,
  running,
  scaling,
  terminating,
  updating,
  volume,
  WEB_POD,
  WEB_SET,
  warns,
  web,
} from '../world.js';

export const gist = /protected/;

const LABEL = 'graceguard.dev/protect';
const marked = (target, value = 'true') => merged(target, { metadata: { labels: { [LABEL]: value } } });
const allowed = (target, until = ago(-600)) =>
  merged(target, {
    metadata: { annotations: { 'graceguard.dev/allow': 'deletion-protection', 'graceguard.dev/allow-until': until } },
  });
const protecting = (match, more) => ({ policy: { protect: [{ match, reason: 'Production data.', ...more }] } });
const audits = (name, request, more) => ({ ...warns(name, request, more), action: 'audit' });

const KEPT = marked(CLAIM);
const DOOMED = volume({ persistentVolumeReclaimPolicy: 'Delete' });
const CLAIMS = { namespaces: ['shop'], kinds: ['PersistentVolumeClaim'] };
const GOLD = { namespaceSelector: { matchLabels: { tier: 'gold' } }, kinds: ['PersistentVolumeClaim'] };
const GOLD_SHOP = merged(NAMESPACE, { metadata: { labels: { tier: 'gold' } } });
const settings = (metadata) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace: 'shop', name: 'settings', ...metadata },
});

/** For a kind that `deleting` does not know. */
function deletingCustom(oldObject, resource) {
  const [version, group = ''] = oldObject.apiVersion.split('/').reverse();
  const { name, namespace } = oldObject.metadata;
  const kind = { group, version, kind: oldObject.kind };
  return { operation: 'DELETE', kind, resource: { group, version, resource }, name, namespace, oldObject, options: {} };
}

const application = (name, resources, finalizers = ['resources-finalizer.argocd.argoproj.io']) => ({
  apiVersion: 'argoproj.io/v1alpha1',
  kind: 'Application',
  metadata: { namespace: 'argocd', name, finalizers },
  status: { resources },
});
const HOLDS_CLAIM = [{ kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data-db-0' }];
const SHOP_APP = application('shop', HOLDS_CLAIM);
const ROOT_APP = application('root', [
  { group: 'argoproj.io', kind: 'Application', namespace: 'argocd', name: 'shop' },
]);
const POSTGRES = { apiVersion: 'postgresql.cnpg.io/v1', kind: 'Cluster', metadata: { namespace: 'shop', name: 'pg' } };
const SCRATCH = merged(WEB_POD, { spec: { volumes: [{ name: 'tmp', ephemeral: {} }] } });
const SCRATCH_CLAIM = claim('shop', `${WEB_POD.metadata.name}-tmp`, {
  metadata: ownedBy('Pod', WEB_POD.metadata.name, 'v1'),
});

export const cases = [
  denies('a namespace with a labelled PVC', deleting(NAMESPACE), {
    cluster: [KEPT],
    says: ['PVC shop/data-db-0', 'impact namespace/shop'],
  }),
  denies('a labelled PVC', deleting(KEPT), {
    says: /label .*persistentvolumeclaim\/data-db-0 graceguard.dev\/protect-/,
  }),
  denies('a labelled PVC, to automation', deleting(KEPT), { user: ROBOT }),
  denies('one item of a collection delete', deletingAll(KEPT)),
  denies('a PVC in protect', deleting(CLAIM), { ...protecting(CLAIMS), says: 'Production data.', never: 'label' }),
  denies('a labelled PVC that is in protect too', deleting(KEPT), { ...protecting(CLAIMS), never: 'label' }),
  denies('a Namespace in protect', deleting(NAMESPACE), protecting({ namespaces: ['shop*'], kinds: ['Namespace'] })),
  denies('a PVC during a freeze', deleting(CLAIM), {
    ...protecting(CLAIMS, { starts: '2026-06-01', expires: '2026-06-01' }),
    says: 'until 2026-06-01',
  }),
  denies("a PVC by its namespace's labels", deleting(CLAIM), { ...protecting(GOLD), cluster: [GOLD_SHOP] }),
  denies('a namespace whose PVC is in protect', deleting(NAMESPACE), { ...protecting(CLAIMS), cluster: [CLAIM] }),
  denies('a namespace, whatever the propagation policy', deleting(NAMESPACE, { propagationPolicy: 'Orphan' }), {
    cluster: [KEPT],
  }),
  denies('a namespace with a labelled ConfigMap', deleting(NAMESPACE), { cluster: [marked(settings())] }),
  denies('a namespace with a custom object in protect', deleting(NAMESPACE), {
    ...protecting({ kinds: ['Widget.acme.io'] }),
    cluster: [WIDGETS, widget('ledger')],
  }),
  denies('a CRD with a labelled instance', deleting(WIDGETS), {
    cluster: [WIDGETS, marked(widget('ledger'))],
    says: ['Deleting CRD widgets.acme.io', 'Widget shop/ledger'],
  }),
  denies('the owner of a labelled ConfigMap', deleting(web()), {
    cluster: [marked(settings(ownedBy('Deployment', 'web')))],
  }),
  denies('the owner of the owner of a labelled pod', deleting(web()), { cluster: [WEB_SET, marked(WEB_POD)] }),
  denies("an operator's object that the policy does not list", deletingCustom(POSTGRES, 'clusters'), {
    cluster: [merged(KEPT, { metadata: ownedBy('Cluster', 'pg', POSTGRES.apiVersion) })],
  }),
  denies('an Application whose inventory has the PVC', deletingCustom(SHOP_APP, 'applications'), {
    cluster: [KEPT],
    user: ROBOT,
    says: 'remove its finalizer',
  }),
  denies('an app of apps', deletingCustom(ROOT_APP, 'applications'), { cluster: [SHOP_APP, KEPT] }),
  denies('a StatefulSet with whenDeleted: Delete', deleting(db(retaining('Retain', 'Delete'))), { cluster: [KEPT] }),
  denies('a scale-down that deletes the PVC', scaling(db(), 0), {
    cluster: [db(retaining('Delete')), KEPT],
    says: ['Scaling StatefulSet shop/db to 0', '"whenScaled":"Retain"'],
  }),
  denies('a PV under a labelled PVC', deleting(volume()), { cluster: [KEPT], says: 'like its PVC shop/data-db-0' }),
  denies('a PVC that takes a labelled PV', deleting(CLAIM), { cluster: [marked(DOOMED)], says: 'PV pv-1' }),
  denies('evicting the last pod of a Terminating PVC', evicting(dbPod(0)), {
    cluster: [dbPod(0), terminating(KEPT)],
    says: 'Evicting Pod shop/db-0',
  }),
  denies('evicting a labelled pod that nothing replaces', evicting(running('solo')), {
    cluster: [marked(running('solo'))],
  }),
  denies('a Node with such a pod', deleting(node()), { cluster: [marked(running('solo'))] }),
  denies('a namespace whose PVC had an exception', deleting(NAMESPACE), { cluster: [allowed(KEPT, ago(1))] }),
  denies('a namespace where only one PVC has an exception', deleting(NAMESPACE), {
    cluster: [allowed(KEPT), marked(claim('shop', 'other'))],
    says: '1 protected object (PVC shop/other)',
  }),
  denies("a PVC's exception where break glass is off", deleting(NAMESPACE), {
    cluster: [allowed(KEPT)],
    policy: { breakGlass: false },
  }),
  audits('break glass on the object', deleting(allowed(KEPT))),
  audits('break glass on what takes it', deleting(allowed(NAMESPACE)), { cluster: [KEPT] }),
  audits('break glass on all that is taken', deleting(NAMESPACE), { cluster: [allowed(KEPT)] }),
  warns('removing the label', updating(KEPT, { metadata: { labels: { [LABEL]: undefined } } }), {
    says: 'graceguard.dev/protect=true',
  }),
  warns(
    'removing the label from a namespace whose PVCs it protects',
    updating(marked(NAMESPACE), { metadata: { labels: { [LABEL]: undefined } } }),
    {
      ...protecting({ namespaceSelector: { matchLabels: { [LABEL]: 'true' } }, kinds: ['PersistentVolumeClaim'] }),
      says: 'nor is what the label protected in it',
    },
  ),
  warns('a namespace whose PVCs cannot be listed', deleting(NAMESPACE), {
    cluster: [KEPT],
    failing: ['PersistentVolumeClaim'],
    says: 'Could not list persistentvolumeclaims',
  }),
  warns("a PVC whose namespace's labels cannot be read", deleting(CLAIM), {
    ...protecting(GOLD),
    cluster: [GOLD_SHOP],
    failing: ['Namespace'],
  }),
  warns('a namespace with no cluster, where its PVCs are in protect', deleting(NAMESPACE), protecting(CLAIMS)),
  passes('a PVC with no protection', deleting(CLAIM)),
  passes('a label with another value', deleting(marked(CLAIM, 'false'))),
  passes('a kind that the entry does not name', deleting(db()), protecting(CLAIMS)),
  passes('a PVC in another namespace', deleting(CLAIM), protecting({ ...CLAIMS, namespaces: ['prod-*'] })),
  passes('a freeze that has not begun', deleting(CLAIM), protecting(CLAIMS, { starts: '2026-06-02' })),
  passes('a freeze that is over', deleting(CLAIM), protecting(CLAIMS, { expires: '2026-05-31' })),
  passes('a second delete', deleting(terminating(KEPT))),
  passes('another change to a labelled object', updating(marked(db()), { spec: { replicas: 5 } })),
  passes('a namespace beside the protected one', deleting(object('Namespace', 'preview')), { cluster: [KEPT] }),
  passes('a StatefulSet that retains its PVCs', deleting(db()), { cluster: [KEPT] }),
  passes('a scale-down that keeps the PVC', scaling(db(), 1), {
    cluster: [db(retaining('Delete')), KEPT, marked(dbPod(2))],
  }),
  passes('an owner that orphans its dependents', deleting(web(), { propagationPolicy: 'Orphan' }), {
    cluster: [marked(settings(ownedBy('Deployment', 'web')))],
  }),
  passes('a workload beside a labelled ConfigMap', deleting(web()), { cluster: [marked(settings())] }),
  passes('an Application with no finalizer', deletingCustom(application('shop', HOLDS_CLAIM, []), 'applications'), {
    cluster: [KEPT],
  }),
  passes('an Application whose PVC opts out', deletingCustom(SHOP_APP, 'applications'), {
    cluster: [merged(KEPT, { metadata: { annotations: { 'argocd.argoproj.io/sync-options': 'Delete=false' } } })],
  }),
  passes('a PV whose PVC was made again', deleting(volume()), {
    cluster: [merged(KEPT, { metadata: { uid: 'new' } })],
  }),
  passes('evicting a labelled pod that is replaced', evicting(dbPod(0)), { cluster: [marked(dbPod(0)), KEPT] }),
  passes('evicting a pod with an ephemeral volume', evicting(SCRATCH), {
    ...protecting(CLAIMS),
    cluster: [SCRATCH, SCRATCH_CLAIM],
  }),
  passes('a namespace with no cluster, where the policy protects nothing', deleting(NAMESPACE)),
];
