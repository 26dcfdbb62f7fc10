// What `why` and `dump` are asked about, in kubectl's spellings.
import { closest } from 'fastest-levenshtein';
import { podsOfWorkload } from '../../evidence/pods/pods-of.ts';
import { type ApiResource, qualifiedResource, typeIn } from '../../kube/discovery.ts';
import {
  groupOf,
  isKind,
  isTerminating,
  KINDS,
  type Kind,
  type KubeObject,
  type ResourceType,
  resourceTypeOf,
  typeNameOf,
} from '../../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import { type ClusterView, hasFailed, itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { NotHere } from './bad-scope.ts';

const SHORT_NAMES: Partial<Record<Kind, readonly string[]>> = {
  Pod: ['po'],
  StatefulSet: ['sts'],
  Deployment: ['deploy'],
  DaemonSet: ['ds'],
  ReplicaSet: ['rs'],
  Job: [],
  PersistentVolumeClaim: ['pvc', 'claim'],
  PersistentVolume: ['pv', 'volume'],
  Node: ['no'],
  Namespace: ['ns'],
  Service: ['svc'],
  VolumeAttachment: [],
  CustomResourceDefinition: ['crd', 'crds'],
};

/** A file has no discovery to give these. */
const MORE_SHORT_NAMES = new Map([
  ['ConfigMap', 'cm'],
  ['CronJob', 'cj'],
  ['Endpoints', 'ep'],
  ['HorizontalPodAutoscaler', 'hpa'],
  ['Ingress', 'ing'],
  ['NetworkPolicy', 'netpol'],
  ['PodDisruptionBudget', 'pdb'],
  ['ServiceAccount', 'sa'],
  ['StorageClass', 'sc'],
]);

export interface Target {
  /** As it was typed. Undefined for a bare name, which is a pod's. */
  readonly type: string | undefined;
  readonly name: string;
}

/** The common kinds, which need no discovery. */
export function kindNamed(type: string): Kind | undefined {
  const [word = '', ...rest] = type.toLowerCase().split('.');
  const group = rest.filter((part) => part !== 'v1').join('.');
  const kind = (Object.keys(SHORT_NAMES) as Kind[]).find((each) =>
    [each.toLowerCase(), KINDS[each].resource, ...(SHORT_NAMES[each] ?? [])].includes(word),
  );
  return kind && (!group || group === groupOf(KINDS[kind].apiVersion)) ? kind : undefined;
}

function spellingsOf(resource: ApiResource): string[] {
  const { kind, resource: plural } = typeIn(resource);
  return [kind.toLowerCase(), plural].concat(resource.spec?.shortNames ?? [], MORE_SHORT_NAMES.get(kind) ?? []);
}

/** `TYPE`, `TYPE.GROUP` or `TYPE.VERSION.GROUP`, where the group may be a prefix. The first match wins. */
async function typesNamed(text: string, view: ClusterView): Promise<ResourceType[]> {
  const known = kindNamed(text);
  if (known) return [resourceTypeOf(known)];
  const [word = '', ...rest] = text.toLowerCase().split('.');
  const group = rest.filter((part, index) => index > 0 || !/^v\d/.test(part)).join('.');
  const matches = itemsIn(await view.list('APIResource')).filter((each) => spellingsOf(each).includes(word));
  return matches.map(typeIn).filter(({ apiVersion }) => !group || `${groupOf(apiVersion)}.`.startsWith(`${group}.`));
}

export async function typesFor(text: string, view: ClusterView): Promise<ResourceType[]> {
  const types = await typesNamed(text, view);
  if (types.length > 0) return types;
  const discovery = await view.list('APIResource');
  const builtIn = Object.entries(SHORT_NAMES).flatMap(([kind, short]) => [kind.toLowerCase(), ...short]);
  const all = itemsIn(discovery);
  const choices = text.includes('.')
    ? all.flatMap((each) => [typeNameOf(typeIn(each)), qualifiedResource(typeIn(each))])
    : [...builtIn, ...all.flatMap(spellingsOf)];
  const near = closest(text.toLowerCase(), choices.length > 0 ? choices : builtIn);
  const message = `there is no type "${text}" here; the nearest is "${near}". Give TYPE/NAME, and the namespace with -n.`;
  if (discovery.state === 'unknown') throw new UserError(`${message} Discovery is incomplete: ${discovery.reason}.`);
  throw new NotHere(message);
}

/** `NAME...`, `TYPE NAME...` or `TYPE/NAME...`. */
export function parseTargets(args: readonly string[]): Target[] {
  const shared = args.length > 1 && kindNamed(args[0] ?? '') ? args[0] : undefined;
  return (shared ? args.slice(1) : args).map((arg) => {
    const [type = '', name, ...extra] = arg.split('/');
    if (name === undefined && type) return { type: shared, name: type };
    if (type && name && extra.length === 0) return { type, name };
    throw new UserError(`"${arg}" is not TYPE/NAME. Give the namespace with -n.`);
  });
}

/** With no namespace, the name must be unique. */
async function namespaceOf(type: ResourceType, name: string, view: ClusterView): Promise<string | undefined> {
  const matches = await view.list(type, { fields: { 'metadata.name': name } });
  const namespaces = unique(itemsIn(matches).map(({ metadata }) => metadata.namespace));
  if (namespaces.length > 1)
    throw new UserError(
      `${typeNameOf(type)}/${name} is in several namespaces (${namespaces.join(', ')}). Choose one with -n.`,
    );
  return namespaces[0];
}

/** The object does not exist. A failed lookup is a different error. */
export class NotFound extends NotHere {
  /** Such as `pod/db-0 in namespace shop`. */
  readonly label: string;

  constructor(label: string, verdict: string) {
    super(`${label} ${verdict}.`);
    this.label = label;
  }
}

async function findAs(
  type: ResourceType,
  name: string,
  given: string | undefined,
  view: ClusterView,
): Promise<KubeObject> {
  const namespace = type.namespaced ? (given ?? (await namespaceOf(type, name, view))) : undefined;
  const label = `${typeNameOf(type)}/${name}${namespace ? ` in namespace ${namespace}` : ''}`;
  if (type.namespaced && !namespace) throw new NotFound(label, 'was not found in any namespace');
  const lookup = await view.get(type, name, namespace);
  if (lookup.state === 'found') return lookup.value;
  if (lookup.state === 'unknown' && hasFailed(lookup)) throw new UserError(`cannot read ${label}: ${lookup.reason}.`);
  // A workload that was deleted in the background is gone at once, though its pods may hang forever.
  const deleted = { apiVersion: type.apiVersion, kind: type.kind, metadata: { name, namespace } };
  const isWorkload = TEMPLATE_KINDS.some((kind) => isKind(deleted, kind));
  if (isWorkload && itemsIn(await podsOfWorkload(type.kind, deleted, view)).some(isTerminating)) return deleted;
  throw new NotFound(label, lookup.state === 'absent' && lookup.proven ? 'was not found' : 'is not in the file');
}

/** Where several groups have a kind of that name, the one that has the object is meant. */
async function findOne(
  { type = 'pod', name }: Target,
  namespace: string | undefined,
  view: ClusterView,
): Promise<KubeObject> {
  const tries = (await typesFor(type, view)).map((each) => findAs(each, name, namespace, view));
  return Promise.any(tries).catch((error: AggregateError) => Promise.reject(error.errors[0]));
}

/** The objects named. In `why widget w`, the first word is a type unless a pod has that name. */
export async function findTargets(
  targets: readonly Target[],
  namespace: string | undefined,
  view: ClusterView,
  onMissing?: (target: Target, error: NotHere) => void,
): Promise<KubeObject[]> {
  const [first, ...rest] = targets;
  const bare = first && rest.length > 0 && targets.every(({ type }) => type === undefined);
  const isType =
    bare &&
    (await findOne(first, namespace, view).then(
      () => false,
      async () => (await typesNamed(first.name, view)).length > 0,
    ));
  const lookups = (isType ? rest : targets).map((target) =>
    findOne(isType ? { ...target, type: first.name } : target, namespace, view).catch((error: unknown) => {
      if (!onMissing || !(error instanceof NotHere)) throw error;
      onMissing(target, error);
      return [];
    }),
  );
  return (await Promise.all(lookups)).flat();
}
