import type { DeleteOptions, Operation, Request, User } from '../kube/admission/request.ts';
import { groupOf, KINDS, type KubeObject } from '../kube/kinds.ts';
import { isRecord } from '../util/prune.ts';

export const REVIEW_VERSION = 'admission.k8s.io/v1';

const OPERATIONS: readonly unknown[] = ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'];
const KIND_BY_RESOURCE = new Map(
  Object.entries(KINDS).map(([kind, { apiVersion, resource }]) => [`${groupOf(apiVersion)}/${resource}`, kind]),
);

/** A body that is not an AdmissionReview that could have come from an API server. */
export class BadReview extends Error {}

function record(value: unknown, path: string): Record<string, unknown> {
  if (isRecord(value)) return value;
  throw new BadReview(value === undefined ? `${path} is missing` : `${path} must be an object`);
}

function text(value: unknown, path: string): string {
  if (value === undefined || value === null) return '';
  if (typeof value !== 'string') throw new BadReview(`${path} must be a string`);
  return value;
}

function required(value: unknown, path: string): string {
  if (!text(value, path)) throw new BadReview(`${path} is missing`);
  return value as string;
}

function objectAt(value: unknown, path: string): KubeObject | undefined {
  if (value === undefined || value === null) return undefined;
  const object = record(value, path);
  object.metadata = record(object.metadata ?? {}, `${path}.metadata`);
  return object as unknown as KubeObject;
}

function userOf(value: unknown): User {
  const info = record(value ?? {}, 'request.userInfo');
  const groups = info.groups ?? [];
  if (!Array.isArray(groups) || groups.some((group) => typeof group !== 'string'))
    throw new BadReview('request.userInfo.groups must be a list of strings');
  return { username: text(info.username, 'request.userInfo.username'), groups };
}

/** Checks the envelope. The objects inside are passed on as they are, and are never merged into anything. */
export function parseReview(body: unknown): Request {
  const review = record(body, 'the body');
  if (review.kind !== 'AdmissionReview') throw new BadReview('kind must be AdmissionReview');
  if (review.apiVersion !== REVIEW_VERSION) throw new BadReview(`apiVersion must be ${REVIEW_VERSION}`);
  const request = record(review.request, 'request');
  const uid = required(request.uid, 'request.uid');
  if (!OPERATIONS.includes(request.operation))
    throw new BadReview(`request.operation must be one of ${OPERATIONS.join(', ')}`);
  const target = record(request.resource, 'request.resource');
  const plural = required(target.resource, 'request.resource.resource');
  const subResource = text(request.subResource, 'request.subResource');
  const object = objectAt(request.object, 'request.object');
  const oldObject = objectAt(request.oldObject, 'request.oldObject');
  const given =
    subResource === 'eviction' ? (object as { deleteOptions?: unknown } | undefined)?.deleteOptions : request.options;
  const deleteOptions = record(given ?? {}, 'request.options') as DeleteOptions;
  const group = text(target.group, 'request.resource.group');
  const kind =
    KIND_BY_RESOURCE.get(`${group}/${plural}`) ??
    text(record(request.kind ?? {}, 'request.kind').kind, 'request.kind.kind');
  const name = text(request.name, 'request.name');
  const { metadata } = object ?? oldObject ?? {};
  return {
    uid,
    operation: request.operation as Operation,
    group,
    version: text(
      record(request.requestResource ?? target, 'request.requestResource').version,
      'request.resource.version',
    ),
    resource: subResource ? `${plural}/${subResource}` : plural,
    kind,
    // A request about a Namespace gives its name as the namespace too.
    namespace: (kind !== 'Namespace' && text(request.namespace, 'request.namespace')) || undefined,
    name: name || text(metadata?.name, 'metadata.name') || text(metadata?.generateName, 'metadata.generateName'),
    user: userOf(request.userInfo),
    // The dry run of an eviction shows only in its delete options.
    dryRun: request.dryRun === true || Boolean(deleteOptions.dryRun?.length),
    object,
    oldObject,
    deleteOptions,
    collection: request.operation === 'DELETE' && !name,
    sent: request,
  };
}
