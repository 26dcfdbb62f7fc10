import { type Infer, isRecord, type Mismatch, type PruneOptions, prune, type Shape } from '../util/prune.ts';
import { parseTime } from '../util/time.ts';
import { withDerived } from './schema/derived.ts';
import * as fields from './schema/fields.ts';
import { KINDS } from './schema/fields.ts';

/** Any kind that a cluster serves, as discovery describes it. */
export interface ResourceType {
  readonly apiVersion: string;
  readonly kind: string;
  readonly resource: string;
  readonly namespaced: boolean;
  /** Its objects are read with every field, which only a custom rule needs. No cache mixes them with pruned ones. */
  readonly whole?: boolean;
}

export { KINDS };

export type Kind = keyof typeof KINDS;
export type Metadata = Infer<typeof fields.METADATA>;

export interface KubeObject {
  readonly apiVersion?: string;
  readonly kind?: string;
  readonly metadata: Metadata;
  /** Set when a field had the wrong type and was dropped, so the object cannot prove anything. */
  readonly malformed?: boolean;
}

/** A kind that we know by its name, or any other by its description. */
export type TypeRef = Kind | ResourceType;
export type CustomObject = KubeObject & Infer<typeof fields.CUSTOM>;
export type CleanupObject = KubeObject & Infer<typeof fields.CLEANUP>;
export type DrainRule = KubeObject & Infer<typeof fields.DRAIN_RULE>;
type FieldsOf = { [K in Kind]: Infer<(typeof KINDS)[K]['shape']> };
export type ObjectOf<T extends TypeRef> = KubeObject &
  (T extends keyof FieldsOf ? { readonly kind: T } & FieldsOf[T] : CustomObject);

export type Pod = ObjectOf<'Pod'>;
export type Node = ObjectOf<'Node'>;
export type NodeReport = ObjectOf<'NodeReport'>;
export type Lease = ObjectOf<'Lease'>;
export type KubeEvent = ObjectOf<'Event'>;
export type Claim = ObjectOf<'PersistentVolumeClaim'>;
export type Volume = ObjectOf<'PersistentVolume'>;
export type Namespace = ObjectOf<'Namespace'>;
export type Workload = KubeObject & Infer<typeof fields.WORKLOAD>;
export type PodDisruptionBudget = ObjectOf<'PodDisruptionBudget'>;
export type Autoscaler = ObjectOf<'HorizontalPodAutoscaler'>;
export type Attachment = ObjectOf<'VolumeAttachment'>;
export type ObjectReference = Infer<typeof fields.OBJECT_REFERENCE>;
export type PodSpec = Infer<typeof fields.POD_SPEC>;
export type Container = Infer<typeof fields.CONTAINER>;
export type ContainerStatus = Infer<typeof fields.CONTAINER_STATUS>;
export type Condition = Infer<typeof fields.CONDITION>;
export type Taint = Infer<typeof fields.TAINT>;
export type LabelSelector = Infer<typeof fields.SELECTOR>;
export type OwnerReference = NonNullable<Metadata['ownerReferences']>[number];

export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

/** The built-in kind that these fields name. Another group's `StatefulSet` or `Node` is not one. */
export function kindOf({ apiVersion, kind }: { apiVersion?: unknown; kind?: unknown }): Kind | undefined {
  if (typeof kind !== 'string' || !Object.hasOwn(KINDS, kind)) return undefined;
  if (typeof apiVersion !== 'string') return kind as Kind;
  const group = groupOf(apiVersion);
  const known = group === groupOf(KINDS[kind as Kind].apiVersion) || (kind === 'Event' && group === 'events.k8s.io');
  return known ? (kind as Kind) : undefined;
}

export function resourceTypeOf(type: TypeRef): ResourceType {
  if (typeof type !== 'string') return type;
  const { apiVersion, resource, namespaced } = KINDS[type];
  return { apiVersion, kind: type, resource, namespaced };
}

/** `Pod` for a kind that we know, and `Widget.example.com` for any other. The version is left out. */
export function kindKey(type: Kind | Pick<KubeObject, 'apiVersion' | 'kind'>): string {
  if (typeof type === 'string') return type;
  if (isWhole(type as ResourceType)) return `whole ${type.apiVersion}/${type.kind}`;
  return kindOf(type) ?? `${type.kind}.${groupOf(type.apiVersion ?? '')}`;
}

export function whole(type: TypeRef): ResourceType {
  return { ...resourceTypeOf(type), whole: true };
}

export function isWhole(type: TypeRef): boolean {
  return typeof type !== 'string' && type.whole === true;
}

export function isKind<K extends Kind>(object: KubeObject | undefined, kind: K): object is ObjectOf<K> {
  return object !== undefined && kindOf(object) === kind;
}

/** The annotations and labels that say who manages an object, or whether it may be deleted. They hold no data. */
export const DELETION_MARK = new RegExp(
  `^(${[
    'graceguard\\.dev/.*',
    'helm\\.sh/resource-policy',
    'kubernetes\\.io/service-account\\.name',
    'meta\\.helm\\.sh/release-.*',
    'argocd\\.argoproj\\.io/(sync-options|tracking-id|instance)',
    '(kustomize|helm)\\.toolkit\\.fluxcd\\.io/(name|namespace|prune|reconcile|ssa)',
    'objectset\\.rio\\.cattle\\.io/owner-name',
    'snapshot\\.storage\\.kubernetes\\.io/volumesnapshot-being-(created|deleted)',
    'configsync\\.gke\\.io/manager',
  ].join('|')})$`,
);

const SHAPES = new Map<string, Shape>([
  ...Object.entries(KINDS).map(([kind, { shape }]) => [kind, { metadata: fields.METADATA, ...shape }] as const),
  ['MachineDrainRule.cluster.x-k8s.io', { metadata: fields.METADATA, ...fields.DRAIN_RULE }],
]);
const CUSTOM_SHAPE = { metadata: fields.METADATA, ...fields.CUSTOM, ...fields.CLEANUP };

export function readObject<T extends TypeRef>(type: T, raw: unknown, options: PruneOptions = {}): ObjectOf<T> {
  const { apiVersion, kind } = resourceTypeOf(type);
  if (isWhole(type)) return { apiVersion, kind, metadata: {}, ...(raw as object) } as ObjectOf<T>;
  const known = kindOf({ apiVersion, kind });
  const mismatches: Mismatch[] = [];
  const kept: unknown = prune(withDerived(known, raw), SHAPES.get(kindKey(type)) ?? CUSTOM_SHAPE, {
    ...options,
    mismatches,
  });
  // A custom kind may use any field in its own way.
  if (!known) mismatches.splice(0, Infinity, ...mismatches.filter(({ path }) => path[0] === 'metadata'));
  options.mismatches?.push(...mismatches);
  const malformed = mismatches.length > 0 || (isRecord(raw) && raw.malformed === true);
  const object: KubeObject = Object.assign({ apiVersion, kind, metadata: {} }, kept, malformed ? { malformed } : {});
  if (known) return object as ObjectOf<T>;
  // An applied Secret has its data in an annotation, and any custom object may.
  const { annotations = {}, ...metadata } = object.metadata;
  const marks = Object.entries(annotations).filter(([key]) => DELETION_MARK.test(key));
  const marked = marks.length > 0 ? { ...metadata, annotations: Object.fromEntries(marks) } : metadata;
  return { ...object, metadata: marked } as ObjectOf<T>;
}

/** The type of an object that was not read through discovery. Its resource is a guess, as it is in kubectl. */
export function guessType({ apiVersion = 'v1', kind = '', metadata }: KubeObject): ResourceType {
  const known = kindOf({ apiVersion, kind });
  if (known) return resourceTypeOf(known);
  const resource = kind
    .toLowerCase()
    .replace(/(s|x|ch)$/, '$1e')
    .replace(/([^aeou])y$/, '$1ie');
  return { apiVersion, kind, resource: `${resource}s`, namespaced: Boolean(metadata.namespace) };
}

export function typeOfRaw(raw: Record<string, unknown>): TypeRef {
  return kindOf(raw) ?? guessType({ apiVersion: String(raw.apiVersion ?? ''), kind: String(raw.kind), metadata: {} });
}

export function ownersOf(object: KubeObject): readonly OwnerReference[] {
  return object.metadata.ownerReferences ?? [];
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return ownersOf(object).find((owner) => owner.controller);
}

/** Some operators own an object without marking themselves as its controller. */
export function ownerOf(object: KubeObject): OwnerReference | undefined {
  return controllerOf(object) ?? object.metadata.ownerReferences?.[0];
}

export function nameOf(object: KubeObject): string {
  return object.metadata.name ?? object.metadata.generateName ?? '';
}

/** `shop/db`, or `worker-3` for an object outside any namespace. */
export function fullName(object: KubeObject): string {
  return object.metadata.namespace ? `${object.metadata.namespace}/${nameOf(object)}` : nameOf(object);
}

export function byName(a: KubeObject, b: KubeObject): number {
  const [left, right] = [fullName(a), fullName(b)];
  return left < right ? -1 : Number(left > right);
}

/** An object that does not say counts as older than any other. */
export function createdAt({ metadata }: KubeObject): number {
  return parseTime(metadata.creationTimestamp) ?? 0;
}

export function isTerminating(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

/** Tells objects apart where they have no UID, as in a file that was written by hand. */
export function identityOf(object: KubeObject): string {
  return `${kindKey(object)}/${fullName(object)}`;
}

/** How kubectl names an object's type. */
export function typeNameOf({ kind = '', apiVersion = '' }: Pick<KubeObject, 'kind' | 'apiVersion'>): string {
  const group = kindOf({ kind, apiVersion }) ? '' : groupOf(apiVersion);
  return `${kind.toLowerCase()}${group && `.${group}`}`;
}

/** `widget.example.com/w`. */
export function labelOfObject(object: KubeObject): string {
  return `${typeNameOf(object)}/${nameOf(object)}`;
}

/** `widget.example.com shop/w`. */
export function describeObject(object: KubeObject): string {
  return `${typeNameOf(object)} ${fullName(object)}`;
}

export function ofKind<K extends Kind>(objects: readonly KubeObject[], kind: K): ObjectOf<K>[] {
  return objects.filter((object) => isKind(object, kind));
}

export function namespacesOf(objects: readonly KubeObject[]): string[] {
  return [...new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))];
}

export function uidsOf(objects: readonly KubeObject[]): Set<string | undefined> {
  return new Set(objects.map(({ metadata }) => metadata.uid));
}

export function conditionOf({ status }: CustomObject, type: string): Condition | undefined {
  return status?.conditions?.find((each) => each.type === type);
}
