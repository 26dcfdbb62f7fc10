import { claim } from '#test/support/objects.js';
import { CLAIM, dbPod, deleting, finished, passes, running, terminating, volume, warns } from '../world.js';

export const gist = /will stay Terminating while in use by/;

const used = { cluster: [dbPod(0)] };

const DOOMED = volume({ persistentVolumeReclaimPolicy: 'Delete' });

export const cases = [
  warns('deleting a claim that a pod uses', deleting(CLAIM), { ...used, says: 'in use by pod db-0' }),
  warns('a claim that a finished pod holds', deleting(CLAIM), {
    cluster: [finished(dbPod(0))],
    says: ['finished', /kubectl -n shop delete pod db-0$/],
  }),
  warns('a claim whose pod has overstayed', deleting(CLAIM), { cluster: [terminating(dbPod(0))] }),
  warns("an ephemeral volume's claim", deleting(claim('shop', 'web-scratch')), {
    cluster: [running('web', { spec: { volumes: [{ name: 'scratch', ephemeral: {} }] } })],
  }),
  warns('deleting the volume behind a claim in use', deleting(volume()), {
    ...used,
    says: ['shop/data-db-0', 'in use by pod db-0'],
  }),
  ...Object.entries({
    claim: [CLAIM, dbPod(0)],
    'claim that a finished pod holds': [CLAIM, finished(dbPod(0))],
    volume: [DOOMED, dbPod(0)],
  }).map(([what, [target, holder]]) =>
    warns(`that the disk goes with a ${what}, and how to keep it`, deleting(target), {
      cluster: [DOOMED, holder],
      says: ['disk will be destroyed', /kubectl patch pv pv-1 .*"Retain"\}\}'$/],
      never: 'delete pod',
    }),
  ),
  warns('a claim whose volume is retained, with no word of a loss', deleting(CLAIM), {
    cluster: [volume({ persistentVolumeReclaimPolicy: 'Retain' }), dbPod(0)],
    never: 'destroyed',
  }),
  passes('a claim that no pod uses', deleting(CLAIM), { cluster: [dbPod(1)] }),
  passes('a claim of the same name in another namespace', deleting(claim('other', 'data-db-0')), used),
  passes('a claim whose pod is within its grace', deleting(CLAIM), { cluster: [terminating(dbPod(0), 5)] }),
  passes('a claim whose pod has no node', deleting(CLAIM), { cluster: [dbPod(0, { spec: { nodeName: undefined } })] }),
  ...['Released', 'Failed'].map((phase) =>
    passes(`a ${phase} volume whose claim's name is in use again`, deleting(volume({}, phase)), used),
  ),
  passes('a second delete', deleting(terminating(CLAIM)), used),
  passes('a delete with no cluster', deleting(CLAIM)),
  passes('a delete when lookups fail', deleting(CLAIM), { ...used, failing: true }),
];
