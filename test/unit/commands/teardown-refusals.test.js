import t from 'tap';
import { controllerRefusals } from '#src/commands/teardown/controllers.js';
import { hangRefusals, notForTeardown } from '#src/commands/teardown/hangs.js';
import { Scope } from '#src/commands/teardown/scope.js';
import { NO_IMPACT } from '#src/impact/types.js';
import { emptyView } from '#src/kube/view.js';
import { Policy } from '#src/policy/policy.js';
import { NAMESPACE, NOW, node, object, web } from '#test/unit/rules/world.js';

const SERVICE = object('Service', 'hook');
const WEBHOOK = object('ValidatingWebhookConfiguration', 'hook');
const codesOf = (refusals) => refusals.map(({ code }) => code);

function teardownOf(present, more) {
  const objects = present.map((each) => ({ object: each, link: 'named' }));
  return {
    scope: new Scope({ present }, { ...NO_IMPACT, objects }),
    view: emptyView(() => NOW),
    policy: new Policy({}),
    endingPods: [],
    deadWebhooks: [],
    registrations: { all: [], unread: [] },
    ...more,
  };
}

t.test('a Node and the namespaces of Kubernetes are never torn down', async (t) => {
  t.same(codesOf(notForTeardown([node(), object('Namespace', 'kube-system')])), ['not-deletable', 'not-deletable']);
  t.same(notForTeardown([NAMESPACE, SERVICE]), []);
});

t.test('a webhook that stays must keep its Service, and must not be down', async (t) => {
  const served = { registrations: { all: [{ object: WEBHOOK, vital: [SERVICE] }], unread: [] } };
  const unread = (forbidden) => ({ registrations: { all: [], unread: [{ resource: 'apiservices', forbidden }] } });
  for (const [name, present, more, codes] of [
    ['its Service is deleted', [SERVICE], served, ['registration-left']],
    ['both are deleted', [SERVICE, WEBHOOK], served, []],
    ['it is down', [SERVICE], { deadWebhooks: [WEBHOOK] }, ['admission-blocked']],
    ['it is down, and is deleted too', [SERVICE, WEBHOOK], { deadWebhooks: [WEBHOOK] }, []],
    ['the list failed', [SERVICE], unread(false), ['cannot-see']],
    ['RBAC forbids the list', [SERVICE], unread(true), []],
  ])
    t.same(codesOf(await hangRefusals(teardownOf(present, more), [])), codes, name);
});

t.test("a namespace's finalizer needs a controller that outlasts the workloads", async (t) => {
  const controller = { state: 'running', name: 'deployment/web', namespace: 'shop' };
  const finalized = [{ object: NAMESPACE, finalizer: 'acme.io/cleanup', controller }];
  const refusalsFor = async (present) => codesOf(await controllerRefusals(teardownOf(present, { finalized }), false));
  t.same(await refusalsFor([NAMESPACE, web()]), ['controller-goes-first']);
  t.same(await refusalsFor([NAMESPACE]), []);
});
