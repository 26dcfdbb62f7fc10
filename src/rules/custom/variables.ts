// What a custom rule's expressions can read, and the state of one rule on one request.
import { fromMilliseconds } from '../../cel/library/time.ts';
import { BOOL, DYN, listOf, type Program, recordOf, STRING } from '../../cel/types.ts';
import { CelError, Typed, type Value } from '../../cel/values.ts';
import { lookUpImpactInReview } from '../../evidence/impact/impact.ts';
import { type Impact, NO_IMPACT } from '../../impact/types.ts';
import type { Request } from '../../kube/admission/request.ts';
import { found, type Lookup } from '../../kube/view.ts';
import type { CustomContext } from '../rule.ts';
import { oldObjectOf, propagationOf } from '../shared/deletes.ts';

/** Evaluation is synchronous. It stops at a read that has not been made, and starts again when that is done. */
export class PendingRead extends Error {
  readonly done: Promise<unknown>;

  constructor(done: Promise<unknown>) {
    super();
    this.done = done;
  }
}

/** To CEL this is an error, never an empty list. So it counts only if the result depends on it. */
export class FailedRead extends CelError {}

export class Evaluation {
  readonly request: Request;
  readonly context: CustomContext;
  /** The values of the rule's `variables`, by position, once they have been used. */
  readonly variables: Value[] = [];
  /** Set once an expression has read it. */
  impact: Impact | undefined;
  #reads: Map<string, Lookup<Value>> | undefined;

  constructor(request: Request, context: CustomContext) {
    this.request = request;
    this.context = context;
  }

  /** `what` completes "could not read ...". */
  read(what: string, ask: () => Promise<Lookup<Value>>): Value {
    this.#reads ??= new Map();
    const answer = this.#reads.get(what);
    if (!answer) throw new PendingRead(ask().then((lookup) => this.#reads?.set(what, lookup)));
    if (answer.state === 'found') return answer.value;
    throw new FailedRead(`could not read ${what} (${answer.state === 'absent' ? 'not found' : answer.reason})`);
  }
}

export function namespaceObject(evaluation: Evaluation): Value {
  const { namespace } = evaluation.request;
  return namespace
    ? evaluation.read(`Namespace ${namespace}`, () => evaluation.context.view.get('Namespace', namespace))
    : null;
}

/** As the API server would send it, for a request that was made from a manifest. */
function admissionRequest({ group, version, kind, resource: plural, operation, ...request }: Request): object {
  const [type, resource] = [
    { group, version, kind },
    { group, version, resource: plural },
  ];
  const optionsKind = `${operation[0]}${operation.slice(1).toLowerCase()}Options`;
  return {
    kind: type,
    requestKind: type,
    resource,
    requestResource: resource,
    name: request.name,
    namespace: kind === 'Namespace' ? request.name : request.namespace,
    operation,
    userInfo: request.user,
    dryRun: request.dryRun,
    options: { apiVersion: 'meta.k8s.io/v1', kind: optionsKind, ...request.deleteOptions },
  };
}

const strings = (...names: string[]): Record<string, typeof STRING> =>
  Object.fromEntries(names.map((name) => [name, STRING]));

const [KIND, RESOURCE] = [
  recordOf(strings('group', 'version', 'kind')),
  recordOf(strings('group', 'version', 'resource')),
];
const REQUEST = recordOf({
  ...strings('name', 'namespace', 'operation', 'subResource', 'requestSubResource'),
  kind: KIND,
  requestKind: KIND,
  resource: RESOURCE,
  requestResource: RESOURCE,
  userInfo: recordOf({ ...strings('username', 'uid'), groups: listOf(STRING), extra: { name: 'map' } }),
  dryRun: BOOL,
  options: DYN,
});

const NAMED = recordOf(strings('namespace', 'name'));
const IMPACT = recordOf({
  objects: listOf(recordOf(strings('apiVersion', 'kind', 'namespace', 'name', 'uid', 'via'))),
  disks: listOf(recordOf({ ...strings('persistentVolume', 'driver', 'handle', 'via'), claim: NAMED, ephemeral: BOOL })),
  snapshots: listOf(recordOf({ ...strings('content', 'driver', 'handle', 'via'), snapshot: NAMED })),
  gaps: listOf(recordOf({ ...strings('resource', 'namespace', 'name', 'code', 'reason'), hidesDisk: BOOL })),
});

/** It has only the data that is certain to go. The rest is behind a gap. */
function impactValue({ objects, disks, snapshots, gaps }: Impact): object {
  const certain = (stored: Impact['disks'] | Impact['snapshots']): object[] =>
    stored.flatMap((each) => (each.certain ? { ...each, via: each.via.metadata.uid } : []));
  return {
    objects: objects.map(({ object: { apiVersion, kind, metadata }, via }) => {
      const { namespace, name, uid } = metadata;
      return { apiVersion, kind, namespace, name, uid, via: via?.metadata.uid };
    }),
    disks: certain(disks),
    snapshots: certain(snapshots),
    gaps,
  };
}

async function readImpact(evaluation: Evaluation): Promise<Lookup<Value>> {
  const { request, context } = evaluation;
  const action = { type: 'delete', object: oldObjectOf(request), propagation: propagationOf(request) } as const;
  evaluation.impact = request.operation === 'DELETE' ? await lookUpImpactInReview(action, context.view) : NO_IMPACT;
  return found(impactValue(evaluation.impact));
}

/** The variables of a ValidatingAdmissionPolicy, and `now` and `impact`. */
export const VARIABLES: Readonly<Record<string, Program<Evaluation>>> = {
  object: { type: DYN, run: ({ request }) => request.object ?? null },
  oldObject: { type: DYN, run: ({ request }) => request.oldObject ?? null },
  request: { type: REQUEST, run: ({ request }) => request.sent ?? admissionRequest(request) },
  namespaceObject: { type: DYN, run: namespaceObject },
  now: {
    type: { name: 'timestamp' },
    run: ({ context }) => new Typed('timestamp', fromMilliseconds(context.now ?? context.view.now())),
  },
  impact: { type: IMPACT, run: (evaluation) => evaluation.read('the impact', () => readImpact(evaluation)) },
};
