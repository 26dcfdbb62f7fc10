import { claim, merged, ownedBy } from '#test/support/objects.js';
import {
  DB_PODS,
  db,
  dbPod,
  deleting,
  deletingAll,
  denies,
  passes,
  ROBOT,
  retaining,
  terminating,
  warns,
  web,
} from '../world.js';

export const gist = /all at once|whether the pod stops|scaled to 0, but still has \d+ pod/;

const scaledDown = (left) => db({ spec: { replicas: 0 }, status: { replicas: left } });

const HELM_LABEL = { metadata: { labels: { 'app.kubernetes.io/managed-by': 'Helm' } } };
const HELM_RELEASE = merged(HELM_LABEL, { metadata: { annotations: { 'meta.helm.sh/release-name': 'r' } } });
const DENY_RELEASES = { 'statefulset-scale-first': { helmReleases: 'deny' } };
const ORDERED = { spec: { podManagementPolicy: 'OrderedReady' } };

const LOSING = db(merged(retaining('Delete', 'Delete'), { metadata: { uid: 'uid-of-db' } }));
const ownClaim = (ordinal) => claim('shop', `data-db-${ordinal}`, { metadata: ownedBy('StatefulSet', 'db') });

/** One pod for each ordinal, Ready or not. */
const podsWhere = (...ready) =>
  ready.map((isReady, ordinal) =>
    merged(dbPod(ordinal), { status: { conditions: [{ type: 'Ready', status: isReady ? 'True' : 'False' }] } }),
  );

export const cases = [
  denies('deleting a set that has replicas, naming its pods and claims', deleting(db()), {
    cluster: DB_PODS,
    evident: true,
    says: ['db-0, db-1, db-2', 'data-db-0', /kubectl -n shop scale statefulset db --replicas=0$/],
  }),
  denies('the same with no cluster', deleting(db()), { says: 'shop/db still has 3 replicas.' }),
  denies('a single replica', deleting(db({ spec: { replicas: 1 } })), { says: '1 replica.' }),
  denies('a foreground delete', deleting(db(), { propagationPolicy: 'Foreground' })),
  denies('an item of a collection delete', deletingAll(db()), { says: 'shop/db' }),
  denies('a set whose pods have not been made yet', deleting(db({ status: { replicas: 0 } }))),
  denies(
    'a set whose claims go either way, with the command that keeps them',
    deleting(db(retaining('Delete', 'Delete'))),
    { says: 'Retain', never: '--replicas' },
  ),
  denies('the same where each of its PVCs has a pod', deleting(LOSING), {
    cluster: [...DB_PODS, ownClaim(0), claim('shop', 'other')],
    evident: true,
    says: 'persistentVolumeClaimRetentionPolicy',
  }),
  denies('the same with the PVC of a pod that was scaled away, which that command would not keep', deleting(LOSING), {
    cluster: [...DB_PODS, ownClaim(0), ownClaim(3)],
    evident: true,
    says: 'graceguard impact statefulset/db',
    never: /persistentVolumeClaimRetentionPolicy|--replicas/,
  }),
  denies(
    'whenScaled: Delete on a set with no claims to lose',
    deleting(db(merged(retaining('Delete'), { spec: { volumeClaimTemplates: [] } }))),
  ),
  denies('automation, with denyAutomation', deleting(db()), { user: ROBOT, options: { denyAutomation: true } }),
  warns('automation', deleting(db()), { user: ROBOT }),
  warns('a set at 0 with pods left', deleting(scaledDown(1)), {
    cluster: [terminating(dbPod(0))],
    says: ['db-0', 'graceguard why statefulset/db'],
    never: '--replicas',
  }),
  warns('a set that an operator owns', deleting(db({ metadata: ownedBy('Postgres', 'main', 'example.com/v1') })), {
    says: 'Postgres main',
    never: '--replicas',
  }),
  denies("a set with only Helm's label, as helm template prints it", deleting(db(HELM_LABEL))),
  warns('a set of a Helm release', deleting(db(HELM_RELEASE))),
  denies('the same, with helmReleases: deny', deleting(db(HELM_RELEASE)), {
    options: { helmReleases: 'deny' },
    says: /--replicas=0$/,
  }),
  denies('the same, where an override sets it', deleting(db(HELM_RELEASE)), {
    policy: { overrides: [{ match: { namespaces: ['shop'] }, rules: DENY_RELEASES }] },
  }),
  warns("the same, where another namespace's override sets it", deleting(db(HELM_RELEASE)), {
    policy: { overrides: [{ match: { namespaces: ['other'] }, rules: DENY_RELEASES }] },
  }),
  denies('an ordered set with two pods that are not Ready, whose scale-down will hang', deleting(db(ORDERED)), {
    cluster: podsWhere(true, false, false),
    evident: true,
    says: ['2 pods are not Ready', /--replicas=0$/],
  }),
  denies('the same with one such pod, which scales down', deleting(db(ORDERED)), {
    cluster: podsWhere(false, true, true),
    evident: true,
    never: 'not Ready',
  }),
  denies('a parallel set with two such pods, which scales down', deleting(db()), {
    cluster: podsWhere(true, false, false),
    evident: true,
    never: 'not Ready',
  }),
  warns('an ordered set at 0 whose scale-down hangs', deleting(merged(scaledDown(3), ORDERED)), {
    cluster: podsWhere(true, false, false),
    says: /kubectl -n shop delete pod db-2$/,
  }),
  warns(
    'the same where the pod takes its PVC with it, without the delete',
    deleting(merged(merged(scaledDown(3), ORDERED), retaining('Delete'))),
    { cluster: podsWhere(true, false, false), says: 'graceguard why statefulset/db', never: 'delete pod' },
  ),
  warns('a set whose claims scaling would destroy, without advising it', deleting(db(retaining('Delete'))), {
    never: /--replicas|kubectl/,
  }),
  warns('such a set of Helm, without advising it either', deleting(db({ ...retaining('Delete'), ...HELM_RELEASE })), {
    never: '--replicas',
  }),
  passes('a set that is scaled down', deleting(scaledDown(0))),
  passes('--cascade=orphan', deleting(db(), { propagationPolicy: 'Orphan' })),
  passes('the older orphanDependents', deleting(db(), { propagationPolicy: undefined, orphanDependents: true })),
  passes('a second delete', deleting(terminating(db()))),
  passes('deleting a Deployment', deleting(web())),
];
