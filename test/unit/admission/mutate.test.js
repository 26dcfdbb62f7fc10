import fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import t from 'tap';
import { mutate } from '#src/admission/mutate.js';
import { answer } from '#src/admission/response.js';
import { parseReview } from '#src/admission/review.js';
import { Policy } from '#src/policy/policy.js';
import { pod, usingClaim } from '#test/support/objects.js';
import { recorded } from '#test/support/reviews.js';

const STUCK_AFTER = 'graceguard.dev/stuck-after';
const RISKS = 'graceguard.dev/risks';
const CLAMP = { rules: { 'grace-period-limits': { clamp: true, minSeconds: 5, maxSeconds: 100 } } };

/** The pod as the API server would store it, and the response that made it so. */
function admit(object, policy = {}, namespaceLabels = undefined) {
  const review = recorded('pod-create-by-statefulset');
  const request = parseReview({ ...review, request: { ...review.request, object: structuredClone(object) } });
  const result = mutate(request, { policy: new Policy(policy), now: 0, namespaceLabels });
  const { response } = answer(request, result, result.patch);
  const patch = response.patch ? JSON.parse(atob(response.patch)) : [];
  return { response, patch, stored: jsonPatch.applyPatch(structuredClone(object), patch, true).newDocument };
}

const annotationsOf = (more, ...rest) => admit(pod('sts', 'p', more), ...rest).stored.metadata.annotations;

t.test("a pod gets the policy's timer, unless its author gave a valid one", async (t) => {
  t.same(annotationsOf({}), { [STUCK_AFTER]: '60s' });
  t.same(annotationsOf({ metadata: { annotations: { a: 'b' } } }, { watchdog: { stuckAfter: '2m' } }), {
    a: 'b',
    [STUCK_AFTER]: '2m',
  });
  t.same(annotationsOf({ metadata: { annotations: { [STUCK_AFTER]: '1h' } } }), { [STUCK_AFTER]: '1h' });
  t.same(annotationsOf({ metadata: { annotations: { [STUCK_AFTER]: 'soon' } } }), { [STUCK_AFTER]: '60s' });
});

t.test('risks name what in the spec can hang', async (t) => {
  const containers = [
    { name: 'a', volumeMounts: [{ subPath: 'x' }], lifecycle: { preStop: { exec: {} }, postStart: { httpGet: {} } } },
  ];
  t.equal(annotationsOf({ spec: usingClaim('data') })[RISKS], 'claim');
  t.equal(
    annotationsOf({ spec: { containers, resourceClaims: [{}], volumes: [{ nfs: {} }, { csi: {} }] } })[RISKS],
    'csi,network-volume,subpath,prestop,poststart,device-claim',
  );
});

t.test('where an override needs labels that are not known, nothing that it might change is written', async (t) => {
  const match = { namespaceSelector: { matchLabels: { tier: 'db' } } };
  const slower = { overrides: [{ match, watchdog: { stuckAfter: '1h' } }] };
  t.equal(annotationsOf({}, slower), undefined);
  t.same(annotationsOf({}, slower, { tier: 'db' }), { [STUCK_AFTER]: '1h' });
  t.same(annotationsOf({}, slower, {}), { [STUCK_AFTER]: '60s' });
  t.equal(annotationsOf({}, { overrides: [{ match, mode: 'audit' }] }), undefined);
});

t.test('clamp moves grace into range, except in audit or with break glass', async (t) => {
  const graceAfter = (grace, policy, annotations) =>
    admit(pod('sts', 'p', { metadata: { annotations }, spec: { terminationGracePeriodSeconds: grace } }), policy).stored
      .spec.terminationGracePeriodSeconds;
  t.same(
    [0, 50, 2 ** 63].map((grace) => graceAfter(grace, CLAMP)),
    [5, 50, 100],
  );
  t.equal(graceAfter(500, {}), 500);
  t.equal(graceAfter(500, CLAMP, { 'graceguard.dev/allow': 'grace-period-limits' }), 500);
  const { response } = admit(pod('sts', 'p', { spec: { terminationGracePeriodSeconds: 500 } }), {
    ...CLAMP,
    mode: 'audit',
  });
  t.same(Object.keys(response), ['uid', 'allowed', 'auditAnnotations']);
  t.match(response.auditAnnotations, {
    'grace-period-limits': 'would be changed from 500s to 100s',
    'would-patch': STUCK_AFTER,
  });
});

t.test('every patch applies, leaves a valid pod, and is idempotent', async (t) => {
  const optional = (fields) => fc.record(fields, { requiredKeys: [] });
  const hook = fc.oneof(
    fc.record({ sleep: fc.record({ seconds: fc.nat(300) }) }),
    fc.constant({ exec: { command: ['x'] } }),
  );
  const containers = fc.array(
    optional({
      lifecycle: optional({ preStop: hook, postStart: hook }),
      volumeMounts: fc.array(optional({ subPath: fc.string() })),
    }),
    { maxLength: 3 },
  );
  const key = fc.oneof(fc.constantFrom(STUCK_AFTER, RISKS, 'a/b~c'), fc.stringMatching(/^[a-z]{1,4}$/));
  const pods = fc.record({
    metadata: optional({
      annotations: fc.option(fc.dictionary(key, fc.oneof(fc.string(), fc.constant('5m')), { noNullPrototype: true })),
    }),
    spec: optional({
      terminationGracePeriodSeconds: fc.nat(400),
      containers,
      initContainers: containers,
      volumes: fc.subarray([{ nfs: {} }, { csi: {} }, { ephemeral: {} }, { emptyDir: {} }]),
    }),
  });
  const property = fc.property(pods, fc.constantFrom({}, CLAMP), (made, policy) => {
    const object = JSON.parse(JSON.stringify(made));
    const { stored } = admit(object, policy);
    const { terminationGracePeriodSeconds: grace, containers: main = [], initContainers = [] } = stored.spec;
    const sleeps = [...main, ...initContainers].flatMap(({ lifecycle = {} }) =>
      Object.values(lifecycle).map(({ sleep }) => sleep?.seconds ?? 0),
    );
    const valid = grace === object.spec.terminationGracePeriodSeconds || sleeps.every((seconds) => seconds <= grace);
    return valid && STUCK_AFTER in stored.metadata.annotations && admit(stored, policy).patch.length === 0;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 11, numRuns: 1000 }));
});
