import { claim, merged } from '#test/support/objects.js';
import { WIDGETS } from '../widgets.js';
import {
  CLAIM,
  db,
  deleting,
  deletingAll,
  denies,
  NAMESPACE,
  object,
  passes,
  ROBOT,
  terminating,
  volume,
  warns,
  web,
} from '../world.js';

export const gist = /over the limit/;

const previews = (amount, more) =>
  Array.from({ length: amount }, (_, index) => ({
    request: deleting(object('Namespace', `preview-${index}`)),
    age: 60,
    ...more,
  }));
const after = (...requests) => requests.map((request) => ({ request, age: 60 }));
const ONE = { options: { action: 'deny', max: 1 } };
const LABELLED = merged(CLAIM, { metadata: { labels: { 'graceguard.dev/protect': 'true' } } });
const RELEASED = volume({ persistentVolumeReclaimPolicy: 'Delete' }, 'Released');
const FOR_PREVIEWS = { overrides: [{ match: { namespaces: ['preview-*'] }, rules: { 'mass-deletion': { max: 50 } } }] };

export const cases = [
  warns('the eleventh namespace', deleting(NAMESPACE), { before: previews(10), says: ['alice', 'wait 9m'] }),
  denies('automation', deleting(NAMESPACE), { ...ONE, user: ROBOT, before: previews(1) }),
  denies('one item of a collection delete', deletingAll(CLAIM), { ...ONE, before: previews(1) }),
  denies(
    'a dry run, which shows the verdict',
    { ...deleting(NAMESPACE), dryRun: true },
    { ...ONE, before: previews(1) },
  ),
  denies('the five kinds together', deleting(NAMESPACE), {
    options: { action: 'deny', max: 4 },
    before: after(
      deleting(WIDGETS),
      deletingAll(CLAIM),
      deleting(volume()),
      deleting(db(), { propagationPolicy: 'Orphan' }),
    ),
  }),
  warns('a caller that goes on after a warning', deleting(NAMESPACE), {
    options: { max: 1 },
    before: [...previews(1, { age: 900 }), ...after(deleting(CLAIM))],
  }),
  passes('the tenth namespace', deleting(NAMESPACE), { before: previews(9) }),
  passes('a delete once the others are too old', deleting(NAMESPACE), { ...ONE, before: previews(1, { age: 600 }) }),
  passes("another caller's deletes", deleting(NAMESPACE), { ...ONE, before: previews(1, { user: 'bob' }) }),
  passes('a kind that does not count', deleting(web()), { ...ONE, before: previews(1) }),
  passes('the same object again', deleting(NAMESPACE), { ...ONE, before: after(deleting(NAMESPACE)) }),
  passes('a second delete', deleting(terminating(CLAIM)), { ...ONE, before: previews(1) }),
  passes('a PV that its driver reclaims', deleting(RELEASED), { ...ONE, before: previews(1) }),
  passes('a delete after dry runs', deleting(NAMESPACE), {
    ...ONE,
    before: after({ ...deleting(CLAIM), dryRun: true }),
  }),
  passes('a delete after one that another rule denied', deleting(NAMESPACE), {
    ...ONE,
    before: after(deleting(LABELLED)),
  }),
  passes('a delete after ones that this rule denied', deleting(NAMESPACE), {
    ...ONE,
    before: [...previews(1, { age: 601 }), ...after(deleting(claim('shop', 'other')))],
  }),
  passes('a delete after many under a higher limit', deleting(NAMESPACE), {
    policy: FOR_PREVIEWS,
    before: previews(20),
  }),
];
