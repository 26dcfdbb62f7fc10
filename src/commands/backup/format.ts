// The backup file: a List of whole objects. Each object's UID, owners and timestamps are moved into an annotation.
import { MAX_FILE_BYTES, MEBIBYTE } from '../../files/text.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { WholeObject } from '../../kube/schema/whole-object.ts';
import { messageOf, UserError, unlessThrown } from '../../util/errors.ts';
import { parseExact, stringifyExact } from '../../util/exact-json.ts';
import { isRecord } from '../../util/prune.ts';

/** A plain `kubectl apply` of the file must not bring back the old owners: the garbage collector would delete it. */
function toItem(object: WholeObject): WholeObject {
  const { uid, ownerReferences, creationTimestamp, deletionTimestamp, ...rest } = object.metadata;
  const { resourceVersion: _version, managedFields: _managers, deletionGracePeriodSeconds: _grace, ...kept } = rest;
  const saved = JSON.stringify({ uid, ownerReferences, creationTimestamp, deletionTimestamp });
  return { ...object, metadata: { ...kept, annotations: { ...kept.annotations, [ANNOTATIONS.saved]: saved } } };
}

export function backupText(objects: readonly WholeObject[]): string {
  const text = `${stringifyExact({ apiVersion: 'v1', kind: 'List', items: objects.map(toItem) }, 2)}\n`;
  if (Buffer.byteLength(text) <= MAX_FILE_BYTES) return text;
  throw new UserError(`it would be over the limit of ${MAX_FILE_BYTES / MEBIBYTE} MiB. Name fewer objects at a time.`);
}

function hasStrings(value: unknown, keys: readonly string[]): value is Record<string, unknown> {
  return isRecord(value) && keys.every((key) => typeof value[key] === 'string' && value[key] !== '');
}

function isListOf(value: unknown, test: (item: unknown) => boolean): boolean {
  return value === undefined || (Array.isArray(value) && value.every(test));
}

/** These become parts of a URL. */
const API_VERSION = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/;
const NOT_A_NAME = /^\.{0,2}$|[/%]/;

function isName(value: unknown): boolean {
  return typeof value === 'string' && !NOT_A_NAME.test(value);
}

/** Throws an error that completes "item 3 ...". */
function fromItem(item: unknown): WholeObject {
  if (!hasStrings(item, ['apiVersion', 'kind']) || !isRecord(item.metadata) || !isName(item.metadata.name))
    throw new Error('has no apiVersion, kind or name');
  const { annotations, ...metadata } = item.metadata;
  const { [ANNOTATIONS.saved]: note, ...own } = isRecord(annotations) ? annotations : ({} as Record<string, unknown>);
  const saved: unknown = unlessThrown(() => JSON.parse(String(note)));
  if (!hasStrings(saved, ['uid'])) throw new Error(`has no valid ${ANNOTATIONS.saved} annotation`);
  const { uid, ownerReferences, creationTimestamp, deletionTimestamp } = saved;
  const isSound =
    API_VERSION.test(String(item.apiVersion)) &&
    (metadata.namespace === undefined || isName(metadata.namespace)) &&
    isListOf(metadata.finalizers, (each) => typeof each === 'string') &&
    isListOf(ownerReferences, (each) => hasStrings(each, ['apiVersion', 'kind', 'name', 'uid']));
  if (!isSound) throw new Error('has damaged metadata');
  const restored = { ...metadata, annotations: own, uid, ownerReferences, creationTimestamp, deletionTimestamp };
  return { ...item, metadata: restored } as unknown as WholeObject;
}

/** The objects as they were when they were saved, with their old UIDs and owners. */
export function parseBackup(text: string, label: string): WholeObject[] {
  const refuse = (why: string): UserError =>
    new UserError(`${label} is not a complete backup from resolve --backup or teardown --backup: ${why}.`);
  let list: unknown;
  try {
    list = parseExact(text);
  } catch (error) {
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const isCut = /^\s*\{/.test(text) && Number(position ?? text.length) >= text.trimEnd().length;
    throw refuse(isCut ? 'it ends early, and looks truncated' : 'it is not valid JSON');
  }
  if (!isRecord(list) || list.kind !== 'List' || !Array.isArray(list.items)) throw refuse('it is not a List');
  if (list.items.length === 0) throw refuse('it has no objects');
  return list.items.map((item: unknown, index) => {
    try {
      return fromItem(item);
    } catch (error) {
      throw refuse(`item ${index + 1} ${messageOf(error)}`);
    }
  });
}
