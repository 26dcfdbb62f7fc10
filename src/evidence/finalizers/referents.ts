// The objects that a Terminating object names, in its fields or in its errors.
import { type CustomObject, isTerminating, type ObjectReference } from '../../kube/kinds.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { knownTypes, lookUpReference, type Referent } from '../objects/references.ts';

/** An object that the controller needs and may not find. */
export interface MissingObject {
  /** `Kind namespace/name`. */
  readonly label: string;
  /** Undefined if an error names it. */
  readonly field: string | undefined;
  /** The API server says that it does not exist. A file may only have left it out. */
  readonly proven: boolean;
  /** The controller says that it does not exist. */
  readonly reported: boolean;
  /** It cannot be created again. */
  readonly inTerminatingNamespace: boolean;
}

export interface Referents {
  readonly all: readonly Referent[];
  readonly missing: readonly MissingObject[];
  /** The labels of those that exist, although an error says that they do not. */
  readonly restored: readonly string[];
}

const NOT_FOUND =
  /([A-Za-z]+)(?:\.[\w.-]+)? \\*["'](?:([a-z0-9-]+)\/)?([a-z0-9][a-z0-9.-]*)\\*["'] (?:is |was )?not found/g;

function labelOf({ type, reference }: Referent): string {
  return `${type.kind} ${[reference.namespace, reference.name].filter(Boolean).join('/')}`;
}

/** Objects in a status are meant to be deleted, and a field name may only hint at a kind. */
function isNeeded({ reference: { kind = '', field = '' }, type }: Referent): boolean {
  if (field.startsWith('status')) return type.kind === 'Secret';
  return type.kind.toLowerCase().endsWith(kind.toLowerCase()) || /Ref|ecret/.test(field);
}

export async function gatherReferents(
  object: CustomObject,
  messages: readonly string[],
  view: ClusterView,
): Promise<Referents> {
  const { references = [] } = object;
  const types = await knownTypes(view);
  const notFound = messages
    .flatMap((message) => [...message.matchAll(NOT_FOUND)])
    .map(([, word = '', namespace, name]): ObjectReference => {
      const type = types.find(({ kind, resource }) => [kind.toLowerCase(), resource].includes(word.toLowerCase()));
      const inSpec = references.find((each) => each.name === name);
      return { kind: type?.kind ?? word, namespace: namespace ?? inSpec?.namespace, name };
    });
  const lookups = await Promise.all([...notFound, ...references].map((each) => lookUpReference(object, each, view)));
  const all = uniqueBy(
    lookups.filter((each) => each !== undefined),
    labelOf,
  );
  const isReported = ({ reference }: Referent): boolean => notFound.some(({ name }) => name === reference.name);
  const missing = all
    .filter((each) =>
      isReported(each) ? each.lookup.state !== 'found' : each.lookup.state === 'absent' && isNeeded(each),
    )
    .map(async (each): Promise<MissingObject> => {
      const { namespace, field } = each.reference;
      const home = namespace ? objectIn(await view.get('Namespace', namespace)) : undefined;
      return {
        label: labelOf(each),
        field,
        proven: each.lookup.state === 'absent' && each.lookup.proven,
        reported: isReported(each),
        inTerminatingNamespace: home !== undefined && isTerminating(home),
      };
    });
  const restored = all.filter((each) => each.lookup.state === 'found' && isReported(each)).map(labelOf);
  return { all, missing: await Promise.all(missing), restored };
}
