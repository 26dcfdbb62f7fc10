import { Command } from 'commander';
import t from 'tap';
import { withResumeCommand } from '#src/cli/operations/operation.js';
import { controllerRefusals } from '#src/commands/teardown/controllers.js';
import { hangRefusals, notForTeardown } from '#src/commands/teardown/hangs.js';
import { notFoundRefusals } from '#src/commands/teardown/named.js';
import { notesOn } from '#src/commands/teardown/notes.js';
import { Scope } from '#src/commands/teardown/scope.js';
import { NO_IMPACT } from '#src/impact/types.js';
import { ABSENT, emptyView, FORBIDDEN, found } from '#src/kube/view.js';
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

t.test("a namespace that has none of a file's objects may be a typo", async (t) => {
  const [exists, refused] = [found(NAMESPACE), ['not-found']];
  const elsewhere = object('Service', 'hook', { metadata: { namespace: 'other' } });
  for (const [name, named, lookup, codes] of [
    ['only a cluster-scoped object is there', { present: [WEBHOOK] }, exists, refused],
    ['the namespace cannot be read', { present: [WEBHOOK] }, FORBIDDEN, refused],
    ['the namespace is missing, which is said once', { present: [WEBHOOK] }, ABSENT, refused],
    ['it has one of the objects', { present: [WEBHOOK, web()] }, exists, []],
    ['it has one that Helm keeps', { present: [WEBHOOK], kept: [web()] }, exists, []],
    ['the file names the namespace', { present: [WEBHOOK, NAMESPACE] }, exists, []],
    ['nothing is left to delete', { present: [] }, exists, []],
    ['the file has nothing for this namespace', { present: [WEBHOOK], gone: [elsewhere] }, exists, []],
  ]) {
    const view = { get: async () => lookup, list: async () => found([]) };
    const all = { gone: [SERVICE], kept: [], isTyped: () => false, ...named };
    t.same(codesOf(await notFoundRefusals(all, 'shop', view, ({ kind }) => kind)), codes, name);
  }
});

t.test('the command that continues a run says when it needs the same input', async (t) => {
  for (const [file, warnings] of [
    ['-', 1],
    ['app.yaml', 0],
  ]) {
    const command = new Command('teardown').option('-f, --filename <path>').parse(['-f', file], { from: 'user' });
    const outcome = withResumeCommand({ warnings: [] }, command, ['--ignore-not-found']);
    t.equal(outcome.resumeCommand, `kubectl graceguard teardown -f ${file} --ignore-not-found`);
    t.equal(outcome.warnings.filter((text) => text.includes('same input')).length, warnings);
  }
});

t.test('a Helm release is uninstalled without its hooks, which may need what was deleted', async (t) => {
  const notesFor = (release) => {
    const annotations = { 'meta.helm.sh/release-name': release, 'meta.helm.sh/release-namespace': 'shop' };
    const present = ['a', 'b'].map((name) => object('Service', name, { metadata: { annotations } }));
    const teardown = teardownOf(present, { served: [], finalized: [], gitOps: { managerOf: () => undefined } });
    Object.assign(teardown.scope.named, { gone: [], kept: [] });
    return notesOn(teardown, []);
  };
  const notes = await notesFor('store');
  t.equal(notes.length, 1, 'once for each release');
  t.match(notes[0], /helm .*uninstall store .*--no-hooks/);
  t.same(await notesFor('--all'), [], 'a name that Helm would take as a flag gets no command');
});
