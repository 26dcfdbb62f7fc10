import { WIDGETS, widget } from '../widgets.js';
import { ago, deleting, passes, terminating, warns } from '../world.js';

export const gist = /deletes (at least )?\d+ custom resource/;

const plain = widget('gear', { finalizers: undefined });

export const cases = [
  warns('instances, naming those with finalizers', deleting(WIDGETS), {
    cluster: [widget('ledger'), plain],
    says: ['2 custom resources', 'shop/ledger'],
    never: 'gear',
  }),
  warns('instances with none', deleting(WIDGETS), { cluster: [plain], says: 'shop/gear', never: /finalizer/i }),
  warns('an instance that is stuck already', deleting(WIDGETS), {
    cluster: [widget('ledger', { deletionTimestamp: ago(600) })],
  }),
  warns('more than can be read', deleting(WIDGETS), {
    cluster: [widget('a'), widget('b')],
    cap: 1,
    says: 'at least 1',
  }),
  passes('instances that have just been deleted', deleting(WIDGETS), {
    cluster: [widget('ledger', { deletionTimestamp: ago(2) })],
  }),
  passes('no instance', deleting(WIDGETS), { cluster: [] }),
  passes('a kind that cannot be read', deleting(WIDGETS), { cluster: [widget('ledger')], failing: true }),
  passes('a second delete', deleting(terminating(WIDGETS)), { cluster: [widget('ledger')] }),
];
