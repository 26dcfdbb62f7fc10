import t from 'tap';
import { parsePolicy } from '#src/policy/load.js';
import { POLICY_HEAD } from '#test/support/files.js';

function load({ groups = '""', resources = 'pods', operations = 'DELETE', expression = '"true"', lookup }) {
  const text = `${POLICY_HEAD}customRules:
  - id: r
    matchConstraints:
      resourceRules: [{apiGroups: [${groups}], apiVersions: ["*"], operations: [${operations}], resources: [${resources}]}]
    validations:
      - expression: ${expression}
${lookup ? `    lookups: {it: {${lookup}}}\n` : ''}`;
  return parsePolicy([{ file: 'p.yaml', text }], 'p.yaml');
}

t.test('a rule that could never work is refused', async (t) => {
  const tag = /^p\.yaml:8: put this expression in quotes/;
  for (const [rule, wanted] of [
    [{ expression: '! has(oldObject.spec)' }, tag],
    [{ expression: '!oldObject.spec.keep && true' }, tag],
    [{ expression: '!has(oldObject.spec) || true' }, tag],
    [{ expression: '!oldObject.spec.ports.exists(p, true)' }, tag],
    [{ expression: "now.getDayOfWeek('Paris') != 5" }, /:8: .*not a valid time zone, such as Europe\/Paris/],
    [{ resources: 'service' }, /:6: .*resources\[0\]: service is not a resource; did you mean "services"\?/],
    [{ resources: 'pods, pvcs' }, /resources\[1\]: .*did you mean "persistentvolumeclaims"\?/],
    [{ resources: 'deployments/scale' }, /deployments are in the API group "apps"/],
    [{ groups: 'extensions', resources: 'ingresses' }, /API group "networking.k8s.io"/],
    [
      { lookup: 'apiVersion: v1, kind: Ingress' },
      /:9: .*did you mean apiVersion: networking.k8s.io\/v1, kind: Ingress/,
    ],
    [{ lookup: 'apiVersion: v1, kind: Pods' }, /did you mean apiVersion: v1, kind: Pod\?/],
  ])
    await t.rejects(load(rule), wanted, JSON.stringify(rule));
});

t.test('one that only looks like those is accepted', async (t) => {
  for (const rule of [
    { expression: '"!has(oldObject.spec)"' },
    { expression: '>-\n          !has(oldObject.spec)' },
    { expression: "oldObject.kind != 'a'" },
    { expression: "now.getHours('Europe/Paris') > now.getHours('-02:00')" },
    { groups: '"", apps', resources: 'pods/eviction, deployments, bindings' },
    { groups: 'serving.knative.dev', resources: 'services' },
    { groups: '"*"', resources: 'deployments' },
    { lookup: 'apiVersion: serving.knative.dev/v1, kind: Service' },
    { lookup: 'apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler' },
    { expression: '"has((object != null ? object : oldObject).spec)"' },
    { operations: 'CREATE, DELETE', expression: 'has(object.spec)' },
    { operations: '"*"', expression: 'size(impact.disks) == 0' },
  ])
    t.same((await load(rule)).warnings, [], JSON.stringify(rule));
});

t.test('a variable that no operation of the rule has gets a warning', async (t) => {
  for (const [operations, expression, wanted] of [
    ['DELETE', 'has(object.spec)', 'r reads object, which is null on DELETE. Use oldObject.'],
    ['CREATE', 'has(oldObject.spec)', 'r reads oldObject, which is null on CREATE. Use object.'],
    ['CREATE, UPDATE', 'size(impact.disks) == 0', 'r reads impact, which is empty except on DELETE.'],
  ])
    t.match((await load({ operations, expression })).warnings, [wanted]);
});
