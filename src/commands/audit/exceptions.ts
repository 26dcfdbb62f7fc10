// The allow and hold annotations that are in force in a cluster, and since when.
import { hasExpired } from '../../admission/break-glass.ts';
import type { Api } from '../../cluster/client/api.ts';
import { pagesOf } from '../../cluster/client/pages.ts';
import { metadataOnly } from '../../cluster/client/paths.ts';
import { failureOf } from '../../cluster/views/live.ts';
import { annotationsIn } from '../../kube/annotations.ts';
import {
  controllerOf,
  KINDS,
  type Kind,
  type KubeObject,
  nameOf,
  resourceTypeOf,
  type TypeRef,
  typeNameOf,
} from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Exception } from '../../output/findings/exceptions.ts';
import { earliest, parseTime } from '../../util/time.ts';
import type { Gaps } from './gaps.ts';

/** The kinds that a rule judges, and that the scan of workloads does not read. */
const OTHER_KINDS: readonly Kind[] = [
  'PersistentVolumeClaim',
  'Service',
  'HorizontalPodAutoscaler',
  'Namespace',
  'Node',
  'PersistentVolume',
  'CustomResourceDefinition',
];

/** Only the time of a field manager's latest write is kept, so an annotation may be older than this. */
function writtenAt({ metadata }: KubeObject, annotation: string): number | undefined {
  const { managedFields = [] } = metadata as { managedFields?: { time?: string; fieldsV1?: object }[] };
  const owners = managedFields.filter(({ fieldsV1 = {} }) => JSON.stringify(fieldsV1).includes(`"f:${annotation}"`));
  return earliest(owners.map(({ time }) => parseTime(time))) ?? parseTime(metadata.creationTimestamp);
}

export class ActiveExceptions {
  readonly all: Exception[] = [];
  readonly #now: number;
  /** Children inherit their owner's annotations, and those are not listed again. */
  readonly #inherited = new Set<string>();

  constructor(now: number) {
    this.#now = now;
  }

  /** Owners must come before what they own. */
  note(ref: TypeRef, object: KubeObject): void {
    const type = resourceTypeOf(ref);
    const { namespace, uid } = object.metadata;
    for (const { path, annotations } of annotationsIn(object)) {
      const inForce = hasExpired({ annotations }, this.#now)
        ? [ANNOTATIONS.hold]
        : [ANNOTATIONS.allow, ANNOTATIONS.hold];
      for (const annotation of inForce.filter((each) => each in annotations)) {
        const value = annotations[annotation] ?? '';
        this.#inherited.add(`${uid} ${annotation} ${value}`);
        if (this.#inherited.has(`${controllerOf(object)?.uid} ${annotation} ${value}`)) continue;
        const since = writtenAt(object, annotation);
        this.all.push({
          annotation,
          value,
          until: annotation === ANNOTATIONS.allow ? annotations[ANNOTATIONS.allowUntil] : undefined,
          kind: type.kind,
          type: typeNameOf(type),
          namespace,
          name: nameOf(object),
          inTemplate: path !== 'metadata',
          since,
          age: since === undefined ? undefined : Math.max(0, this.#now - since),
        });
      }
    }
  }

  /** In an audit of one namespace, the only cluster-scoped object that is read is that Namespace. */
  async readOtherKinds(api: Api, namespace: string | undefined, gaps: Gaps): Promise<void> {
    const headers = metadataOnly('PartialObjectMetadataList');
    const read = async (kind: Kind): Promise<void> => {
      const query = kind === 'Namespace' && namespace ? { fields: { 'metadata.name': namespace } } : { namespace };
      for await (const { items } of pagesOf(api, kind, query, { headers }))
        for (const item of items) this.note(kind, item as KubeObject);
    };
    for (const kind of OTHER_KINDS.filter((each) => !namespace || each === 'Namespace' || KINDS[each].namespaced))
      await read(kind).catch((error: unknown) => gaps.add(kind, failureOf(error), 'exceptions'));
  }
}
