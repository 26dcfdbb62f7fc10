import { creating, db, passes, updating, warns, web } from '../world.js';

export const gist = /sets no grace period\. Its pods are killed/;

const UNSET = { terminationGracePeriodSeconds: undefined };
const lastApplied = (text) => ({
  metadata: { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': text } },
});
const applied = (spec) => lastApplied(JSON.stringify(db({}, spec)));
const managed = (operation, ...fields) => ({
  metadata: {
    managedFields: [
      {
        operation,
        fieldsV1: {
          'f:spec': { 'f:template': { 'f:spec': Object.fromEntries(fields.map((field) => [`f:${field}`, {}])) } },
        },
      },
    ],
  },
});

export const cases = [
  warns('a client-side apply that left it out', creating(db(applied(UNSET)))),
  warns('a server-side apply that left it out', creating(db(managed('Apply', 'containers')))),
  warns('a manifest that no server has defaulted', creating(db({}, UNSET))),
  warns(
    'a set with no storage, without speaking of data',
    creating(db({ ...applied(UNSET), spec: { volumeClaimTemplates: [] } })),
    { never: /data|flushed/ },
  ),
  warns('an apply that drops it', updating(db(applied({})), applied(UNSET))),
  passes('a client-side apply that chose 30', creating(db(applied({})))),
  passes(
    'a server-side apply that chose 30',
    creating(db(managed('Apply', 'containers', 'terminationGracePeriodSeconds'))),
  ),
  passes(
    'a plain create, which cannot show it',
    creating(db(managed('Update', 'containers', 'terminationGracePeriodSeconds'))),
  ),
  passes('a value that something else has set', creating(db(applied(UNSET), { terminationGracePeriodSeconds: 120 }))),
  passes('a later update of a set that never chose', updating(db(applied(UNSET)), { spec: { replicas: 5 } })),
  passes('an annotation that is not JSON', creating(db(lastApplied('{')))),
  passes('a Deployment', creating(web({}, UNSET))),
];
