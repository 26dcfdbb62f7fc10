import { merged } from '#test/support/objects.js';
import {
  CLAIM,
  dbPod,
  denies,
  finished,
  NAMESPACE,
  passes,
  ROBOT,
  terminating,
  updating,
  volume,
  warns,
} from '../world.js';

export const gist = /while mounted|its finalizer leaves them behind/;

const stripping = (target, subResource) =>
  updating(terminating(target), { metadata: { finalizers: undefined } }, subResource);
const used = { cluster: [CLAIM, dbPod(0)] };

function finalizing(remaining, finalizers) {
  const condition = (type, message) => ({ type, status: message ? 'True' : 'False', message });
  const conditions = [
    condition(
      'NamespaceContentRemaining',
      remaining && `Some resources are remaining: ${remaining} has 1 resource instances`,
    ),
    condition(
      'NamespaceFinalizersRemaining',
      finalizers && `Some content in the namespace has finalizers remaining: ${finalizers} in 1 resource instances`,
    ),
  ];
  return updating(
    terminating(merged(NAMESPACE, { status: { conditions } })),
    { spec: { finalizers: undefined } },
    'finalize',
  );
}

export const cases = [
  denies('stripping a claim in use, naming the pod', stripping(CLAIM), { ...used, says: /\(db-0\)/ }),
  denies('the same through its status', stripping(CLAIM, 'status'), used),
  denies('stripping a claim whose pod is stuck', stripping(CLAIM), { cluster: [terminating(dbPod(0))] }),
  denies('stripping a bound volume, naming the claim', stripping(volume()), { ...used, says: 'shop/data-db-0' }),
  denies('finalizing a namespace with a pod', finalizing('pods.'), { ...used, evident: true, says: 'pod/db-0' }),
  denies(
    'finalizing a namespace whose conditions name what is left',
    finalizing('widgets.example.com', 'example.com/cleanup'),
    { says: ['widgets.example.com', 'example.com/cleanup'] },
  ),
  warns('automation', stripping(CLAIM), { ...used, user: ROBOT }),
  warns('a claim that only a finished pod holds', stripping(CLAIM), { cluster: [finished(dbPod(0))] }),
  warns('a claim with no cluster', stripping(CLAIM)),
  warns('a claim whose pods cannot be read', stripping(CLAIM), { ...used, failing: true }),
  warns('a volume whose claim cannot be read', stripping(volume()), { ...used, failing: true }),
  warns('a namespace of which nothing is known', updating(NAMESPACE, { spec: { finalizers: undefined } }, 'finalize')),
  passes('a claim that no pod uses', stripping(CLAIM), { cluster: [dbPod(1)] }),
  passes('a claim whose pod has no node', stripping(CLAIM), { cluster: [dbPod(0, { spec: { nodeName: undefined } })] }),
  passes(
    "a claim's other finalizer",
    updating(merged(CLAIM, { metadata: { finalizers: ['example.com/backup', ...CLAIM.metadata.finalizers] } }), CLAIM),
    used,
  ),
  passes('growing a claim', updating(CLAIM, { spec: { resources: { requests: { storage: '2Gi' } } } }), used),
  passes('a released volume', stripping(volume({}, 'Released')), used),
  passes('a volume whose claim is gone', stripping(volume()), {
    cluster: [],
    gone: ['PersistentVolumeClaim/shop/data-db-0'],
  }),
  passes("a volume whose claim's name is another's now", stripping(volume()), {
    cluster: [merged(CLAIM, { metadata: { uid: 'claim-2' } })],
  }),
  passes('finalizing an empty namespace', finalizing(), { cluster: [] }),
  passes('finalizing one that its conditions show empty, with no cluster', finalizing()),
  passes("a pod's finalizers", stripping(dbPod(0, { metadata: { finalizers: ['example.com/hold'] } })), used),
];
