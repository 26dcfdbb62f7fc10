import { Environment } from '@marcbachmann/cel-js';
import t from 'tap';
import { admissionPolicies } from '#src/admission/export/export.js';
import { lineOf } from '#src/admission/response.js';
import { Policy } from '#src/policy/policy.js';
import { judgeCase } from './engine.js';
import { creating, db, deleting, EVICTING, node, object, retaining, tainted, updating } from './world.js';

const cel = new Environment().registerVariable('variables', 'dyn');
const EXPORTED = admissionPolicies({ policy: new Policy(), now: 0, skipNamespaces: [] });
const SET = { ns: 'shop', name: 'db', wanted: 3n, deletingKeepsClaims: false, owned: false, losesClaims: false };
const pdb = object('PodDisruptionBudget', 'db', { spec: { selector: {}, maxUnavailable: 0 } });

/** The rule, a request that needs no lookup, and the values that the API server would give the export's variables. */
const CASES = [
  ['statefulset-scale-first', deleting(db()), SET],
  ['statefulset-scale-first', deleting(db({ spec: { replicas: 1 } })), { ...SET, wanted: 1n }],
  ['statefulset-scale-first', deleting(db(retaining('Delete', 'Delete'))), { ...SET, losesClaims: true }],
  ['statefulset-scale-first', deleting(db(retaining('Delete'))), { ...SET, deletingKeepsClaims: true }],
  ['noexecute-taint', updating(node(), tainted(EVICTING)), { name: 'worker-3', taints: 'maintenance:NoExecute' }],
  ['budget-blocks-drain', creating(pdb), SET],
];

t.test('an exported policy says what its rule says', async (t) => {
  for (const [id, request, variables] of CASES) {
    const { spec } = EXPORTED.find(({ metadata }) => metadata.name === `graceguard-${id}-warn`);
    const { expression } = spec.variables.find(({ name }) => name === 'message');
    const { findings } = await judgeCase(id, { request });
    t.equal(cel.evaluate(expression, { variables }), lineOf(findings[0]).replace(' (maxUnavailable: 0)', ''));
  }
});
