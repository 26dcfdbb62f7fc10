// What an object and its Events show of its controller: its name, and signs of life. It reads nothing.
import { groupOf, isKind, type KubeObject, type Lease, nameOf } from '../../kube/kinds.ts';
import { NODE_LEASES } from '../../kube/nodes/node.ts';
import { PROVISIONER_ANNOTATIONS } from '../../kube/storage/volumes.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { formatDuration, MINUTE, parseTime } from '../../util/time.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import type { ReportedError } from '../objects/reported-errors.ts';

export interface Clue {
  /** A name fits the clue if it has all of these. */
  readonly words: readonly string[];
  readonly weight: number;
  /**
   * What a fit shows. `controller`: this is the program. `project`: it belongs to the right project, and may be a
   * sibling. `driver`: the same, and no other project will do. `part`: nothing, but it tells siblings apart.
   */
  readonly shows: 'controller' | 'project' | 'driver' | 'part';
  /** Completes "found by ...". */
  readonly from: string;
}

/** Words that say nothing about which controller is meant. */
const COMMON = new Set(
  `io com org net dev sh co ai cloud k8s kubernetes x sigs apps app core api apis finalizer finalizers cleanup
   protection protect resources resource manager main controller controllers operator go http client kube kubectl
   python openapi generator unknown before first apply csi storage infrastructure services service system cluster
   config v1 edit patch side create update delete deletion kopf example internal in use fabric8 okhttp fetch status
   provider`.split(/\s+/),
);
/** People, deployment tools and the control plane write as these. */
const TOOL_MANAGER =
  /^(kubectl|helm$|unknown$|terraform|pulumi|before-first-apply|kube-controller-manager|kube-apiserver|kubelet|(k3s|rke2|k0s|kubelite)\b)/i;
/** Projects define kinds under k8s.io too, so the domain alone does not tell. */
const BUILT_IN_GROUPS = new Set(
  `admissionregistration apiextensions apiregistration authentication authorization certificates coordination discovery
   events flowcontrol.apiserver networking node rbac.authorization resource scheduling storage`
    .split(/\s+/)
    .map((name) => `${name}.k8s.io`),
);
/** A shorter word is often part of another by chance. */
const MIN_SUBSTRING = 5;

export function wordsIn(text: string): string[] {
  return text
    .toLowerCase()
    .split(/[^a-z0-9]+/)
    .filter(Boolean);
}

export function distinctiveWordsIn(text: string): string[] {
  return unique(wordsIn(text).filter((word) => word.length > 1 && !COMMON.has(word) && !/^v?\d+$/.test(word)));
}

/** Some names, ready to be matched many times. */
export class Names {
  readonly #words: ReadonlySet<string>;
  readonly #joined: string;

  constructor(names: readonly (string | undefined)[]) {
    const parts = names.map((name) => wordsIn(name ?? ''));
    // `external-secrets` is also spelt `externalsecrets`.
    const pairs = parts.flatMap((words) => words.slice(1).map((word, index) => `${words[index]}${word}`));
    this.#words = new Set([...parts.flat(), ...pairs]);
    this.#joined = parts.map((words) => words.join('')).join(' ');
  }

  /** A `part` must be a whole word: `application` is not `applicationset`. */
  fit({ words, shows }: Pick<Clue, 'words' | 'shows'>): boolean {
    const has = (word: string): boolean =>
      this.#words.has(word) ||
      this.#words.has(`${word}s`) ||
      this.#words.has(word.replace(/(?<=\w{5})s$/, '')) ||
      (shows !== 'part' && word.length >= MIN_SUBSTRING && this.#joined.includes(word));
    return words.length > 0 && words.every(has);
  }
}

/** Kubernetes' own kinds have many writers, so permission to update one does not mark its controller. */
export function isBuiltInGroup(group: string): boolean {
  return !group.includes('.') || BUILT_IN_GROUPS.has(group);
}

function domainOf(finalizer: string): string {
  const parts = finalizer.split('/');
  const domain = parts.find((part) => part.includes('.')) ?? parts[0] ?? '';
  // Some are written backwards, as in Java.
  return /^(org|com|io)\./.test(domain) ? domain.split('.').reverse().join('.') : domain;
}

/** The words of the label that names a project: `fluxcd` of `source.toolkit.fluxcd.io`. */
export function projectOf(domain: string): string[] {
  const labels = domain.split('.');
  const named = (labels.length > 1 ? labels.slice(0, -1) : labels).map(distinctiveWordsIn);
  return named.findLast((words) => words.length > 0) ?? [];
}

function driverOf(object: KubeObject): string {
  if (isKind(object, 'VolumeAttachment')) return object.spec?.attacher ?? '';
  const annotated = PROVISIONER_ANNOTATIONS.map((key) => object.metadata.annotations?.[key]).find(Boolean);
  return (isKind(object, 'PersistentVolume') && object.spec?.csi?.driver) || annotated || '';
}

/** The field manager that added the finalizer, unless it also owns the spec: then it is only the author. */
function finalizerManagerOf({ metadata }: KubeObject, finalizer: string): string | undefined {
  const manager = metadata.finalizerManagers?.[finalizer];
  const isAuthor = metadata.fieldManagers?.some(({ name, ownsSpec }) => name === manager && ownsSpec);
  return manager && !isAuthor && !TOOL_MANAGER.test(manager) ? manager : undefined;
}

/** The status comes from the kind's own controller, which does not remove another project's finalizer. */
function statusWritersOf(object: KubeObject, finalizer: string): string[] {
  const group = groupOf(object.apiVersion ?? '');
  const own = new Names([group, object.kind]);
  const words = distinctiveWordsIn(domainOf(finalizer).replace(/\.[a-z]+$/, ''));
  if (isBuiltInGroup(group) || words.some((word) => !own.fit({ words: [word], shows: 'project' }))) return [];
  return (object.metadata.fieldManagers ?? []).flatMap(({ name = '', ownsStatus }) =>
    ownsStatus && !TOOL_MANAGER.test(name) ? name : [],
  );
}

function eachWord(text: string, weight: number, shows: Clue['shows'], from: string): Clue[] {
  return distinctiveWordsIn(text).map((word) => ({ words: [word], weight, shows, from }));
}

function fromWriters(object: KubeObject, finalizer: string, errors: readonly ReportedError[]): Clue[] {
  const reporters = unique(controllerEvents(errors).flatMap(({ writer }) => writer ?? [])).sort();
  const domains = new Names([groupOf(object.apiVersion ?? ''), domainOf(finalizer)]);
  const named = (name: string, weight: number, from: string): Clue => {
    const words = distinctiveWordsIn(name.replace(/(controller|operator)$/i, ''));
    const clue: Clue = { words, weight, shows: 'controller', from: `${from} ${name}` };
    // A program that is named after its project often runs as several workloads, so its name adds little.
    return domains.fit(clue) ? { ...clue, weight: 1 } : clue;
  };
  const manager = finalizerManagerOf(object, finalizer);
  return [
    ...(manager ? [named(manager, 6, 'the field manager')] : []),
    ...statusWritersOf(object, finalizer).map((name) => named(name, 4, 'the field manager')),
    ...reporters.map((name): Clue => ({ ...named(name, 2, 'an Event from'), shows: 'part' })),
    ...eachWord(manager ?? '', 1, 'part', `the field manager ${manager}`),
  ];
}

function fromKind({ apiVersion = '', kind = '' }: KubeObject): Clue[] {
  const group = groupOf(apiVersion);
  if (isBuiltInGroup(group)) return [];
  return [
    { words: projectOf(group), weight: 2, shows: 'project', from: 'the API group' },
    ...eachWord(group.split('.')[0] ?? '', 3, 'part', 'the API group'),
    ...eachWord(kind, 3, 'part', 'the kind'),
    ...eachWord(kind.replace(/([a-z0-9])([A-Z])/g, '$1 $2'), 1, 'part', 'the kind'),
    ...eachWord(group.replace(/\.[^.]+$/, ''), 1, 'part', 'the API group'),
  ];
}

function fromFinalizer(finalizer: string, { kind = '', apiVersion = '' }: KubeObject): Clue[] {
  // A CSI sidecar's finalizer is the same for every driver.
  if (finalizer.startsWith('external-') && finalizerRowOf(finalizer)) return [];
  const [domain, from] = [domainOf(finalizer), "the finalizer's name"];
  // A vendor's domain may be followed by the program's name alone.
  const program = isBuiltInGroup(groupOf(apiVersion)) ? /\/([a-z]{6,})$/.exec(finalizer)?.[1] : undefined;
  const names = distinctiveWordsIn(program ?? '').filter((word) => word !== kind.toLowerCase());
  return [
    { words: projectOf(domain), weight: 3, shows: 'project', from },
    { words: names, weight: 1, shows: 'project', from },
    ...eachWord(domain.replace(/\.[^.]+$/, ''), 3, 'part', from),
    ...eachWord(finalizer.slice(domain.length), 1, 'part', from).filter(({ words }) => words[0] !== kind.toLowerCase()),
  ];
}

/** Strongest first. */
export function cluesFor(object: KubeObject, finalizer: string, errors: readonly ReportedError[] = []): Clue[] {
  const { runsAs = '' } = finalizerRowOf(finalizer) ?? {};
  const driver = /^(external-|snapshot\..*content)/.test(finalizer) ? driverOf(object) : '';
  const all: Clue[] = [
    ...fromWriters(object, finalizer, errors),
    {
      words: runsAs ? [wordsIn(runsAs).join('')] : [],
      weight: 5,
      shows: 'controller',
      from: 'its usual name',
    },
    ...eachWord(driver.replace(/\.(com|io|org|net)$/, ''), 3, 'driver', `the driver ${driver}`),
    ...fromKind(object),
    ...fromFinalizer(finalizer, object),
  ];
  const rank = ({ shows }: Clue): number => ['controller', 'driver', 'project', 'part'].indexOf(shows);
  const sorted = all.filter(({ words }) => words.length > 0).sort((a, b) => rank(a) - rank(b) || b.weight - a.weight);
  return uniqueBy(sorted, ({ words, shows }) => `${shows === 'controller'} ${words}`);
}

/** kubebuilder names a leader Lease `HASH.DOMAIN`. Others use the controller's name. */
export function isLeaseOf(lease: Lease, object: KubeObject, finalizer: string, clues: readonly Clue[]): boolean {
  if (lease.metadata.namespace === NODE_LEASES) return false;
  const name = nameOf(lease).toLowerCase();
  const group = groupOf(object.apiVersion ?? '');
  const domains = [isBuiltInGroup(group) ? '' : group, domainOf(finalizer)].filter(
    (domain) => domain.includes('.') && projectOf(domain).length > 0,
  );
  const suffix = name.slice(name.indexOf('.') + 1);
  const hasDomain = (domain: string): boolean =>
    name.endsWith(domain) || (projectOf(suffix).length > 0 && suffix.includes('.') && domain.endsWith(`.${suffix}`));
  const names = new Names([name]);
  const drivers = clues.filter(({ shows }) => shows === 'driver');
  if (drivers.length > 0 && !drivers.every((clue) => names.fit(clue))) return false;
  return domains.some(hasDomain) || clues.some((clue) => clue.shows === 'controller' && names.fit(clue));
}

/** An Event that is still being repeated is refreshed at least this often. */
export const RECENT = 20 * MINUTE;
/** These write Events about any object, whatever its finalizers. */
const KUBERNETES_REPORTER = /^(kubelet|default-scheduler|garbage-collector-controller|node-controller)$/;

function controllerEvents(errors: readonly ReportedError[]): ReportedError[] {
  return errors.filter(({ source, writer = '' }) => source.startsWith('Event/') && !KUBERNETES_REPORTER.test(writer));
}

/** A recent Event or write, from after the deletion, shows that a controller is active wherever it runs. */
export function recentActivity(
  object: KubeObject,
  finalizer: string,
  errors: readonly ReportedError[],
  now: number,
): string | undefined {
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? 0;
  // A controller that is deleted along with the object often reacts once before it stops.
  const settled = Math.max(now - RECENT, deletedAt + MINUTE);
  const since = now - deletedAt > 2 * MINUTE ? settled : deletedAt;
  const event = controllerEvents(errors).find(({ lastAt = 0, writer }) => lastAt >= (writer ? since : settled));
  const ago = (time = 0): string => `${formatDuration(now - time)} ago`;
  if (event) return `it wrote an Event ${ago(event.lastAt)}${event.writer ? `, under the name "${event.writer}"` : ''}`;
  const writers = [finalizerManagerOf(object, finalizer), ...statusWritersOf(object, finalizer)];
  const write = object.metadata.fieldManagers?.find(
    ({ name = '', time }) => writers.includes(name) && (parseTime(time) ?? 0) > since,
  );
  return write && `${write.name} wrote to the object ${ago(parseTime(write.time))}`;
}
