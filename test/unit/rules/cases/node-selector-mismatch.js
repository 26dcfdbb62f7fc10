import { pod } from '#test/support/objects.js';
import { creating, node, passes, updating, warns, web } from '../world.js';

export const gist = /does not match its .*kubelet will reject/;

const labelled = { cluster: [node({ metadata: { labels: { disk: 'hdd', cores: '8' } } })] };
const SSD = { nodeName: 'worker-3', nodeSelector: { disk: 'ssd' } };
const bound = (spec) => creating(pod('shop', 'web', { spec: { nodeName: 'worker-3', ...spec } }));
const requiring = (...nodeSelectorTerms) =>
  bound({ affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } });
const term = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });

export const cases = [
  warns('a pod bound to a node that fails its selector', bound(SSD), { ...labelled, says: 'disk=ssd' }),
  warns('a template that does the same', creating(web({}, SSD)), labelled),
  warns('a required affinity that fails', requiring(term('disk', 'NotIn', 'hdd')), { ...labelled, says: 'affinity' }),
  warns(
    "an affinity for another node's name",
    requiring({ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['worker-4'] }] }),
    labelled,
  ),
  passes('a selector that matches', bound({ nodeSelector: { disk: 'hdd' } }), labelled),
  passes('an affinity with one term that holds', requiring(term('gpu', 'Exists'), term('cores', 'Gt', '4')), labelled),
  passes(
    'a preferred affinity',
    bound({
      affinity: {
        nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ preference: term('gpu', 'Exists') }] },
      },
    }),
    labelled,
  ),
  passes('a pod that is left to the scheduler', bound({ ...SSD, nodeName: undefined }), labelled),
  passes('an update that leaves the placement as it was', updating(web({}, SSD), { spec: { replicas: 5 } }), labelled),
  passes('a node that does not exist yet', bound(SSD), { cluster: [], gone: ['Node//worker-3'] }),
  passes('a create with no cluster', bound(SSD)),
  passes('a create when lookups fail', bound(SSD), { ...labelled, failing: true }),
];
