import { merged } from '#test/support/objects.js';
import {
  ago,
  DB_PODS,
  dbPod,
  denies,
  EVICTING,
  FENCE,
  node,
  passes,
  ROBOT,
  tainted,
  terminating,
  updating,
  warns,
} from '../world.js';

export const gist = /(about to reboot|reboot pending).* evicts |reboot.* would stay Terminating/;

const FLATCAR = 'flatcar-linux-update.v1.flatcar-linux.net';
const OPENSHIFT = 'machineconfiguration.openshift.io';
const annotated = (key, value = 'true') => ({ metadata: { annotations: { [key]: value } } });
const labelled = (key, value) => ({ metadata: { labels: { [key]: value } } });
const noSchedule = (key) => tainted({ key, effect: 'NoSchedule' });
const condition = (type, status, message) => ({ status: { conditions: [{ type, status, message }] } });
const PLANNED = annotated('graceguard.dev/reboot-planned');
const KURED = annotated('weave.works/kured-reboot-in-progress', ago(60));
const CORDON = { spec: { unschedulable: true } };
const tainting = (mark, taint = EVICTING) => updating(node(mark), tainted(...(mark.spec?.taints ?? []), taint));
const evictedFor = (reason) =>
  terminating(dbPod(0, { status: { conditions: [{ type: 'DisruptionTarget', status: 'True', reason }] } }), 5);
const evicted = { cluster: [evictedFor('DeletionByTaintManager')], says: 'shop/db-0' };

const NOW_SIGNALS = {
  'kured, once it has cordoned': merged(KURED, CORDON),
  'Flatcar, in progress': annotated(`${FLATCAR}/reboot-in-progress`),
  'Flatcar, permitted': annotated(`${FLATCAR}/reboot-ok`),
  'OpenShift, rebooting': annotated(`${OPENSHIFT}/post-config-action`, 'Rebooting'),
  'OpenShift, draining': annotated(`${OPENSHIFT}/desiredDrain`, 'drain-rendered-1'),
  Talos: annotated('talos.dev/cordoned'),
  "AWS's termination handler": noSchedule('aws-node-termination-handler/spot-itn'),
  'GKE maintenance': labelled('cloud.google.com/active-node-maintenance', 'ONGOING'),
  'an Azure reboot': condition('VMEventScheduled', 'True', 'Reboot Scheduled'),
  'a graceful shutdown': condition('Ready', 'False', 'node is shutting down'),
  "Karpenter's taint": noSchedule('karpenter.sh/disrupted'),
  "Karpenter's finalizer": { metadata: { deletionTimestamp: ago(5), finalizers: ['karpenter.sh/termination'] } },
  'the cluster autoscaler': noSchedule('ToBeDeletedByClusterAutoscaler'),
  medik8s: noSchedule('medik8s.io/drain'),
};
const PENDING_SIGNALS = {
  'kured, waiting for its lock': KURED,
  Flatcar: annotated(`${FLATCAR}/reboot-needed`),
  OpenShift: annotated(`${OPENSHIFT}/state`, 'Working'),
  'a rebalance recommendation': noSchedule('aws-node-termination-handler/rebalance-recommendation'),
  'an autoscaler candidate': noSchedule('DeletionCandidateOfClusterAutoscaler'),
};
const NO_SIGNALS = {
  'no mark': {},
  'only a cordon': CORDON,
  "kured's lasting annotation": annotated('weave.works/kured-most-recent-reboot-needed', ago(60)),
  "Flatcar's mark reset": annotated(`${FLATCAR}/reboot-in-progress`, 'false'),
  'an OpenShift uncordon': annotated(`${OPENSHIFT}/desiredDrain`, 'uncordon-rendered-1'),
  'an Azure freeze': condition('VMEventScheduled', 'True', 'Freeze Scheduled'),
  'reboot-planned set to false': annotated('graceguard.dev/reboot-planned', 'false'),
};
const own = (signal) => ({ options: { signals: [{ label: 'example.com/patch', ...signal }] } });
const PATCHING = labelled('example.com/patch', 'tonight');

export const cases = [
  denies('a taint on a node with a planned reboot', tainting(PLANNED), {
    cluster: DB_PODS,
    evident: true,
    says: ['shop/db-0', 'kubectl drain worker-3'],
  }),
  denies('a taint and a mark in one write', updating(node(), merged(PLANNED, tainted(EVICTING)))),
  denies('a taint on a drained node, without advising another drain', tainting(PLANNED), {
    cluster: [],
    evident: true,
    says: 'NoSchedule',
    never: /drain|Terminating/,
  }),
  ...Object.entries(NOW_SIGNALS).map(([name, mark]) => denies(`a taint under ${name}`, tainting(mark))),
  ...Object.entries(PENDING_SIGNALS).map(([name, mark]) => warns(`a taint under ${name}`, tainting(mark))),
  ...Object.entries(NO_SIGNALS).map(([name, mark]) => passes(`a taint with ${name}`, tainting(mark))),
  denies("a taint under the policy's own signal", tainting(PATCHING), own({})),
  warns('a taint under its own pending signal', tainting(PATCHING), own({ strength: 'pending' })),
  passes('a taint where its own signal has another value', tainting(PATCHING), own({ value: 'now' })),
  warns('automation', tainting(PLANNED), { user: ROBOT }),
  warns('marking a node while evicted pods remain', updating(node(tainted(EVICTING)), PLANNED), evicted),
  warns('the same after the taint was lifted', updating(node(), PLANNED), evicted),
  passes('a label after the taint was lifted, as labelling is not sent', updating(node(), PATCHING), {
    ...evicted,
    ...own({}),
  }),
  warns('marking by a label', updating(node(tainted(EVICTING)), PATCHING), { ...evicted, ...own({}) }),
  warns('the same by a taint', updating(node(), noSchedule('karpenter.sh/disrupted')), evicted),
  warns("the same by kured's cordon", updating(node(KURED), CORDON), evicted),
  warns('marking a tainted node whose pods cannot be read', updating(node(tainted(EVICTING)), PLANNED), {
    failing: true,
  }),
  passes('marking a tainted node once its pods have gone', updating(node(tainted(EVICTING)), PLANNED), { cluster: [] }),
  passes('marking a node that is being drained', updating(node(), PLANNED), {
    cluster: [evictedFor('EvictionByEvictionAPI')],
  }),
  passes('marking an untainted node with no cluster', updating(node(), PLANNED)),
  passes(
    'a later write to a marked, tainted node',
    updating(node(merged(PLANNED, tainted(EVICTING))), CORDON),
    evicted,
  ),
  passes('a NoSchedule taint', tainting(PLANNED, { ...EVICTING, effect: 'NoSchedule' })),
  passes('fencing', tainting(PLANNED, FENCE)),
  passes('an ignored taint', tainting(PLANNED), { options: { ignoreTaints: ['maintenance'] } }),
];
