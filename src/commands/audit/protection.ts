// The ways to delete a protected object that the webhook is not asked about, or cannot follow.
import { isPlaceSent, POLICY_WEBHOOK } from '../../admission/protection-webhooks.ts';
import { webhookConfigurations } from '../../admission/registration.ts';
import type { Api } from '../../cluster/client/api.ts';
import { type Access, accountMay } from '../../cluster/client/inspection.ts';
import {
  type Configuration,
  readConfigurations,
  type ServiceName,
  type Webhook,
} from '../../cluster/client/webhook-configurations.ts';
import { lookUpAnyOwner } from '../../evidence/objects/references.ts';
import { describeObjects } from '../../explain/objects.ts';
import { isCustomKind } from '../../impact/search.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import {
  describeObject,
  groupOf,
  guessType,
  identityOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindKey,
  labelOfObject,
  nameOf,
  type ResourceType,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { NAME_LABEL, selects } from '../../kube/selector.ts';
import { type ClusterView, itemsIn, objectIn, objectsIn } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { deletionProtection, labelCommand } from '../../rules/deletion-protection.ts';
import { fixedAction, type PlacedFinding } from '../../rules/finding.ts';
import { PROTECT_LABEL, searchProtected } from '../../rules/shared/protection.ts';
import { indexBy, uniqueBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { sanitize } from '../../util/text.ts';
import { cleanupOf, DELETING_KINDS } from '../../vendors/cleanups.ts';
import { rbacFor } from '../operation/rbac.ts';

interface Search {
  readonly api: Api;
  readonly policy: Policy;
  readonly view: ClusterView;
  readonly namespace: string | undefined;
  readonly types: readonly ResourceType[];
}

/** An object whose deletion takes a protected one, which may be itself. */
interface Taker {
  readonly object: KubeObject;
  readonly type: ResourceType;
  readonly takes: KubeObject;
  /** Something that is not protected takes it, so the webhook has to read it to deny that. */
  isExposed?: boolean;
}

/** The Applications and Kustomizations that delete each object, by its identity. */
async function managersIn({ types, view }: Search): Promise<Map<string, KubeObject[]>> {
  const served = types.filter((type) => DELETING_KINDS.some((kind) => kindKey(kind) === kindKey(type)));
  const managers = await flatMapAsync(served, async (type) => itemsIn(await view.list(type)));
  return indexBy(managers, (manager) =>
    (manager.metadata.finalizers ?? [])
      .flatMap((finalizer) => cleanupOf(manager, finalizer) ?? [])
      .flatMap(({ inventory = [], remote }) => (remote ? [] : inventory))
      .map((entry) => identityOf({ ...entry, metadata: entry })),
  );
}

/** Walks up from each object to its owners, its Namespace and its managers, and on from those. */
async function takersOf(objects: readonly KubeObject[], search: Search): Promise<Taker[]> {
  const { view, types } = search;
  const managers = await managersIn(search);
  const typesByKind = new Map(types.map((type) => [kindKey(type), type]));
  const takers = new Map<string, Taker>();
  const add = (object: KubeObject, takes: KubeObject): void => {
    const type = typesByKind.get(kindKey(object)) ?? guessType(object);
    if (!takers.has(identityOf(object))) takers.set(identityOf(object), { object, type, takes });
  };
  for (const object of objects) add(object, object);
  const protectedOnes = new Set(takers.keys());
  for (const [identity, taker] of takers) {
    const { object, takes } = taker;
    const { namespace, ownerReferences = [] } = object.metadata;
    const lookups = await Promise.all([
      ...ownerReferences.map((owner) => lookUpAnyOwner(object, owner, view)),
      ...(namespace ? [view.get('Namespace', namespace)] : []),
    ]);
    const above = [...lookups.flatMap(objectsIn), ...(managers.get(identity) ?? [])];
    taker.isExposed = above.some((each) => !protectedOnes.has(identityOf(each)));
    for (const each of above) add(each, takes);
  }
  return [...takers.values()];
}

function isRegistered(
  { name, rules = [], objectSelector = {}, matchConditions = [] }: Webhook,
  { object, type }: Taker,
): boolean {
  const has = (values: readonly string[] = [], value: string): boolean =>
    values.includes(value) || values.includes('*');
  const { namespace, labels } = object.metadata;
  return (
    rules.some(
      (rule) =>
        has(rule.operations, 'DELETE') &&
        has(rule.apiGroups, groupOf(type.apiVersion)) &&
        has(rule.resources, type.resource),
    ) &&
    selects(objectSelector, labels) &&
    (name !== POLICY_WEBHOOK || isPlaceSent(matchConditions, namespace, type.kind))
  );
}

function findingOn({ apiVersion, kind = '', metadata }: KubeObject, message: string, fix: string): PlacedFinding {
  const { namespace, name = '', uid } = metadata;
  const words = { message: sanitize(message), fix: sanitize(fix) };
  return { ...fixedAction(deletionProtection.id, 'warn'), apiVersion, kind, namespace, name, uid, ...words };
}

async function unsent(taker: Taker, webhooks: readonly Webhook[], view: ClusterView): Promise<PlacedFinding[]> {
  const { object, type, takes } = taker;
  const home = isKind(object, 'Namespace') ? nameOf(object) : object.metadata.namespace;
  const labels = home && { ...objectIn(await view.get('Namespace', home))?.metadata.labels, [NAME_LABEL]: home };
  const registered = webhooks.filter((webhook) => isRegistered(webhook, taker));
  if (registered.some(({ namespaceSelector = {} }) => !labels || selects(namespaceSelector, labels))) return [];
  const subject =
    object === takes
      ? `${describeObject(object)} is protected, but nothing stops its deletion`
      : `Deleting ${describeObject(object)} would take ${describeObject(takes)}, which is protected, and nothing stops that`;
  if (registered.length > 0)
    return [
      findingOn(
        object,
        `${subject}: the webhook skips namespace ${home}.`,
        "Take it out of the chart's webhook.skipNamespaces.",
      ),
    ];
  const label = kubectl(object.metadata.namespace, 'label', labelOfObject(object), `${PROTECT_LABEL}=true`);
  return [
    findingOn(
      object,
      `${subject}: deletes of ${qualifiedResource(type)} are not registered with the webhook.`,
      object === takes
        ? 'Upgrade the chart with this policy, or apply what webhook-config --policy prints.'
        : `Protect it too: ${label}`,
    ),
  ];
}

/** The chart names the webhook's account after its Service. A user who may not ask about that account gets no finding. */
function unreadable(takers: readonly Taker[], account: ServiceName, api: Api): Promise<PlacedFinding[]> {
  const hidden = takers.filter(({ isExposed }) => isExposed);
  return flatMapAsync(
    uniqueBy(hidden, ({ type }) => kindKey(type)),
    async ({ type, takes }) => {
      const [access] = rbacFor(['list'], type) as [Access];
      if (await accountMay(api, account, access).catch(() => true)) return [];
      const resource = qualifiedResource(type);
      const message = `The webhook may not list ${resource}, so it can miss a delete that takes ${describeObject(takes)}, which is protected.`;
      const fix = isCustomKind(type)
        ? `Add ${resource} to the chart's readCustomResources.`
        : 'Protect its Namespace and its owners too, so that they are denied with no lookup.';
      return [findingOn(takes, message, fix)];
    },
  );
}

/** Only `true` protects. Namespaces and PVCs are searched for other values, since audit can list those in any case. */
async function mislabelled({ view, namespace }: Search): Promise<PlacedFinding[]> {
  const lookups = await Promise.all([
    namespace ? view.get('Namespace', namespace).then(objectsIn) : view.list('Namespace').then(itemsIn),
    view.list('PersistentVolumeClaim', { namespace }).then(itemsIn),
  ]);
  return lookups.flat().flatMap((object) => {
    const value = object.metadata.labels?.[PROTECT_LABEL];
    if (value === undefined || /^(true|[Ff]alse|FALSE|no|off)$/.test(value)) return [];
    const message = `${describeObject(object)} has the label ${PROTECT_LABEL}=${value}, but only the value true protects.`;
    return findingOn(object, message, `To protect it: ${labelCommand(object, '=true')}`);
  });
}

function validatingIn(configurations: readonly Configuration[]): readonly Webhook[] | undefined {
  return configurations.find(({ kind }) => kind === 'ValidatingWebhookConfiguration')?.webhooks;
}

async function openPaths(search: Search): Promise<PlacedFinding[]> {
  const { api, policy, view, namespace, types } = search;
  const context = { view, now: view.now(), protections: policy.protections };
  const { found } = await searchProtected(types, namespace ? [namespace] : undefined, context);
  const objects = found.map(({ object }) => object).filter((object) => !isTerminating(object));
  const [first] = objects;
  if (!first) return [];

  // Where the cluster's registration is missing or cannot be read, the one that this policy would get is judged.
  const configurations = await readConfigurations(api).catch(() => undefined);
  const planned = webhookConfigurations({ endpoint: { url: '' }, skipNamespaces: [] }, policy) as Configuration[];
  const webhooks = validatingIn(configurations ?? []) ?? validatingIn(planned) ?? [];
  const takers = await takersOf(objects, search);
  const account = webhooks[0]?.clientConfig.service;
  const message = `No graceguard webhook is registered, so nothing stops a delete that takes ${describeObjects(objects)}.`;
  return [
    ...(configurations && !validatingIn(configurations)
      ? [findingOn(first, message, 'Install graceguard in this cluster.')]
      : []),
    ...(await flatMapAsync(takers, (taker) => unsent(taker, webhooks, view))),
    ...(account ? await unreadable(takers, account, api) : []),
  ];
}

export async function protectionFindings(search: Search): Promise<PlacedFinding[]> {
  if (search.policy.base.rule(deletionProtection).action === 'off') return [];
  return [...(await mislabelled(search)), ...(await openPaths(search))];
}
