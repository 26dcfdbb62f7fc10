// Creates saved objects, and gives them their status and owners. Controllers may write to each at any moment.

import { isDeepStrictEqual } from 'node:util';
import { type Api, statusOf } from '../../cluster/client/api.ts';
import { pathOf } from '../../cluster/client/paths.ts';
import { readWholeObject } from '../../evidence/restore.ts';
import { finishRestore, RESTORING, replaceVersion } from '../../gate/restore.ts';
import {
  describeObject,
  identityOf,
  isTerminating,
  kindKey,
  labelOfObject,
  nameOf,
  type OwnerReference,
} from '../../kube/kinds.ts';
import { nameOnly, type WholeObject } from '../../kube/schema/whole-object.ts';
import { messageOf } from '../../util/errors.ts';
import type { WriteResult } from '../operation/plan.ts';
import type { OwnerLink, RestoreItem } from './decide.ts';
import { filledIn, isFinishedJob, keepsStatus, manifestOf, withoutTakenAddress } from './manifest.ts';

/** The API server's limit for all annotations of one object. */
const MAX_ANNOTATION_BYTES = 256 * 1024;
const ATTEMPTS_ON_CONFLICT = 10;
/** A new namespace gets its default ServiceAccount a moment later, and a restored webhook needs time to start. */
const NOT_READY_YET = /serviceaccount "default" not found|conversion webhook .* failed/;
const NO_WEBHOOK_YET = /failed calling webhook/;

export function writesStatus({ saved, type }: RestoreItem): boolean {
  return type.hasStatus && keepsStatus(saved);
}

function needsLastStep({ owners, unfinished }: RestoreItem): boolean {
  return unfinished !== undefined || owners.some(({ late }) => late);
}

export function isTwoStep(item: RestoreItem): boolean {
  return writesStatus(item) || needsLastStep(item);
}

/** Kubernetes creates this one in a new namespace before we can, without its pull secrets or cloud identity. */
export function isDefaultAccount({ saved }: RestoreItem): boolean {
  return kindKey(saved) === 'ServiceAccount.' && nameOf(saved) === 'default';
}

function marked(manifest: WholeObject, oldUid = ''): WholeObject {
  const annotations = { ...manifest.metadata.annotations, [RESTORING]: oldUid };
  const fits = Buffer.byteLength(Object.entries(annotations).flat().join('')) <= MAX_ANNOTATION_BYTES;
  return fits ? { ...manifest, metadata: { ...manifest.metadata, annotations } } : manifest;
}

export class Restorer {
  readonly #api: Api;
  readonly #file: string;
  /** By identity: what is still to be created. */
  readonly #missing: Set<string>;
  /** By identity: the UID of each object that a restore created and has yet to finish. */
  readonly #unfinished = new Map<string, string | undefined>();
  /** Objects whose saved status is written, or was refused. */
  readonly #statusAccepted = new Map<string, boolean>();
  readonly #owners = new Map<string, Promise<WholeObject | undefined>>();

  constructor(api: Api, file: string, items: readonly RestoreItem[]) {
    this.#api = api;
    this.#file = file;
    this.#missing = new Set(items.flatMap(({ saved, unfinished }) => (unfinished ? [] : identityOf(saved))));
    for (const { saved, unfinished } of items)
      if (unfinished) this.#unfinished.set(identityOf(saved), unfinished.metadata.uid);
  }

  readonly isMissing = ({ saved }: RestoreItem): boolean => this.#missing.has(identityOf(saved));

  readonly isUnfinished = ({ saved }: RestoreItem): boolean => this.#unfinished.has(identityOf(saved));

  /** Each round of writes reads the owners again. */
  forgetOwners(): void {
    this.#owners.clear();
  }

  async create(item: RestoreItem): Promise<WriteResult> {
    const early = item.owners.filter(({ late }) => !late);
    if (early.some(({ named }) => this.#missing.has(identityOf(named))))
      return { state: 'later', text: 'waits for its owner' };
    const warnings: string[] = [];
    const manifest = manifestOf(item.saved, await this.#references(early, warnings));

    let created: WholeObject;
    try {
      created = await this.#post(
        item,
        isTwoStep(item) ? marked(manifest, item.saved.metadata.uid) : manifest,
        warnings,
      );
    } catch (error) {
      const message = messageOf(error);
      if (NOT_READY_YET.test(message) || (item.phase === 'create-converted' && NO_WEBHOOK_YET.test(message)))
        return { state: 'later', text: `could not be created yet: ${message}` };
      if (statusOf(error) !== 409 || !message.includes('already exists')) throw error;
      return this.#madeMeanwhile(item, manifest);
    }
    this.#missing.delete(identityOf(item.saved));
    if (isTwoStep(item)) {
      this.#unfinished.set(identityOf(item.saved), created.metadata.uid);
      // The status cannot wait, since a controller is about to act on the object. The last step retries on failure.
      await this.#complete(item, created, !needsLastStep(item), warnings).catch(() => undefined);
    }
    return this.#written(created, `created it from ${this.#file}.`, warnings);
  }

  async finish(item: RestoreItem): Promise<WriteResult> {
    const warnings: string[] = [];
    const current = await this.#readAgain(item, warnings);
    if (current) await this.#complete(item, current, true, warnings);
    return this.#written(current ?? item.saved, `finished restoring it from ${this.#file}.`, warnings);
  }

  #written(object: WholeObject, text: string, warnings: readonly string[]): WriteResult {
    const warning = warnings.length > 0 ? `${describeObject(object)} ${warnings.join(' It ')}` : undefined;
    return { state: 'written', text, warning, object: nameOnly(object, object.metadata.uid) };
  }

  async #post(item: RestoreItem, body: WholeObject, warnings: string[]): Promise<WholeObject> {
    const path = pathOf(item.type, body.metadata.namespace);
    try {
      return await this.#api.send<WholeObject>({ method: 'POST', path, body, exact: true });
    } catch (error) {
      const retry = withoutTakenAddress(body, messageOf(error));
      if (!retry) throw error;
      warnings.push(`has a new ${retry.lost}, because the old one is taken.`);
      return this.#post(item, retry.manifest, warnings);
    }
  }

  async #madeMeanwhile(item: RestoreItem, manifest: WholeObject): Promise<WriteResult> {
    const current = isDefaultAccount(item) ? await readWholeObject(this.#api, item.type, manifest) : undefined;
    const whole = current && (filledIn(current, manifest) as WholeObject);
    const changed = whole && (await replaceVersion(this.#api, item.type, whole));
    this.#missing.delete(identityOf(item.saved));
    if (changed) return this.#written(changed, `added its saved fields from ${this.#file}.`, []);
    return { state: 'left-alone', reason: { code: 'exists', text: 'Something else created it first.' } };
  }

  /** With the UIDs that the owners have now. */
  async #references(links: readonly OwnerLink[], warnings: string[]): Promise<OwnerReference[]> {
    const references: OwnerReference[] = [];
    for (const { reference, named, type } of links) {
      const read = this.#owners.get(identityOf(named)) ?? readWholeObject(this.#api, type, named);
      this.#owners.set(identityOf(named), read);
      const owner = await read;
      if (owner && !isTerminating(owner)) references.push({ ...reference, uid: owner.metadata.uid });
      else warnings.push(`has no ownerReference to ${labelOfObject(named)}, because that was deleted meanwhile.`);
    }
    return references;
  }

  async #readAgain({ saved, type }: RestoreItem, warnings: string[]): Promise<WholeObject | undefined> {
    const current = await readWholeObject(this.#api, type, saved);
    if (current && current.metadata.uid === this.#unfinished.get(identityOf(saved))) return current;
    this.#unfinished.delete(identityOf(saved));
    warnings.push('was deleted again as soon as it was created.');
    return undefined;
  }

  async #complete(item: RestoreItem, first: WholeObject, isLast: boolean, warnings: string[]): Promise<void> {
    let current: WholeObject | undefined = first;
    for (let attempt = 1; current; attempt++) {
      try {
        current = await this.#withStatus(item, current, warnings);
        if (isLast) await this.#release(item, current, warnings);
        return;
      } catch (error) {
        if (![404, 409].includes(statusOf(error) ?? 0) || attempt === ATTEMPTS_ON_CONFLICT) throw error;
        current = await this.#readAgain(item, warnings);
      }
    }
  }

  async #withStatus(item: RestoreItem, current: WholeObject, warnings: string[]): Promise<WholeObject> {
    const { saved, type } = item;
    if (!writesStatus(item) || this.#statusAccepted.has(identityOf(saved))) return current;
    // A status that a controller wrote since the create is newer. For a Job, it only says that we suspended the Job.
    const hasNewer = current.metadata.managedFields?.some(({ subresource }) => subresource === 'status');
    const status = hasNewer && !isFinishedJob(saved) ? filledIn(current.status, saved.status) : saved.status;
    const changed = { ...current, status } as WholeObject;
    try {
      const isDone = isDeepStrictEqual(status, current.status);
      const written = isDone ? current : await replaceVersion(this.#api, type, changed, 'status');
      this.#statusAccepted.set(identityOf(saved), true);
      return written;
    } catch (error) {
      if (statusOf(error) !== 422) throw error;
      this.#statusAccepted.set(identityOf(saved), false);
      const stays = isFinishedJob(saved) ? ', and stays suspended' : '';
      warnings.push(`did not get its saved status${stays}: ${messageOf(error)}`);
      return current;
    }
  }

  async #release(item: RestoreItem, current: WholeObject, warnings: string[]): Promise<void> {
    const { saved, type } = item;
    const has = current.metadata.ownerReferences ?? [];
    // A controller may have adopted it, and an object has only one controller.
    const isNew = ({ kind, name, controller }: OwnerReference): boolean =>
      !has.some((each) => (each.kind === kind && each.name === name) || (each.controller && controller));
    const lacking = item.owners.filter(({ reference, late }) => (late || item.unfinished) && isNew(reference));
    const newOwners = await this.#references(lacking, warnings);
    const resumes = isFinishedJob(saved) && this.#statusAccepted.get(identityOf(saved));
    const spec = resumes ? { suspend: saved.spec?.suspend ?? false } : undefined;
    await finishRestore(this.#api, type, current, { newOwners, spec });
    this.#unfinished.delete(identityOf(saved));
  }
}
