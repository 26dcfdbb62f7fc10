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
  ownersOf,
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

function written(object: WholeObject, text: string, warnings: readonly string[]): WriteResult {
  const warning = warnings.length > 0 ? `${describeObject(object)} ${warnings.join(' It ')}` : undefined;
  return { state: 'written', text, warning, object: nameOnly(object, object.metadata.uid) };
}

function marked(manifest: WholeObject, oldUid = ''): WholeObject {
  const annotations = { ...manifest.metadata.annotations, [RESTORING]: oldUid };
  const fits = Buffer.byteLength(Object.entries(annotations).flat().join('')) <= MAX_ANNOTATION_BYTES;
  return fits ? { ...manifest, metadata: { ...manifest.metadata, annotations } } : manifest;
}

export interface RestoreRun {
  readonly api: Api;
  readonly file: string;
  readonly saved: readonly WholeObject[];
  /** By identity: what is still to be created. */
  readonly missing: Set<string>;
  /** By identity: the owners that this round of writes has read. */
  readonly owners: Map<string, Promise<WholeObject | undefined>>;
}

export class Restorer {
  readonly item: RestoreItem;
  /** Its UID, while it exists and has yet to be finished. */
  unfinishedUid: string | undefined;
  readonly #run: RestoreRun;
  #status: 'written' | 'refused' | undefined;
  /** Of the current write. */
  #warnings: string[] = [];

  constructor(item: RestoreItem, run: RestoreRun) {
    this.item = item;
    this.#run = run;
    this.unfinishedUid = item.unfinished?.metadata.uid;
  }

  get isMissing(): boolean {
    return this.#run.missing.has(identityOf(this.item.saved));
  }

  async create(): Promise<WriteResult> {
    const { item } = this;
    const { missing, file } = this.#run;
    const early = item.owners.filter(({ late }) => !late);
    if (early.some(({ named }) => missing.has(identityOf(named))))
      return { state: 'later', text: 'waits for its owner' };
    this.#warnings = [];
    const manifest = manifestOf(item.saved, await this.#references(early));
    let created: WholeObject;
    try {
      created = await this.#post(isTwoStep(item) ? marked(manifest, item.saved.metadata.uid) : manifest);
    } catch (error) {
      const message = messageOf(error);
      if (NOT_READY_YET.test(message) || (item.phase === 'create-converted' && NO_WEBHOOK_YET.test(message)))
        return { state: 'later', text: `could not be created yet: ${message}` };
      if (statusOf(error) !== 409 || !message.includes('already exists')) throw error;
      return this.#madeMeanwhile(manifest);
    }
    missing.delete(identityOf(item.saved));
    if (isTwoStep(item)) {
      this.unfinishedUid = created.metadata.uid;
      // The status cannot wait, since a controller is about to act on the object. The last step retries on failure.
      await this.#complete(created, !needsLastStep(item)).catch(() => undefined);
    }
    return written(created, `created it from ${file}.`, this.#warnings);
  }

  async finish(): Promise<WriteResult> {
    this.#warnings = [];
    const current = await this.#readAgain();
    await this.#complete(current, true);
    return written(current ?? this.item.saved, `finished restoring it from ${this.#run.file}.`, this.#warnings);
  }

  async #post(body: WholeObject): Promise<WholeObject> {
    const path = pathOf(this.item.type, body.metadata.namespace);
    return this.#run.api.send<WholeObject>({ method: 'POST', path, body, exact: true }).catch((error: unknown) => {
      const retry = withoutTakenAddress(body, messageOf(error));
      if (!retry) throw error;
      this.#warnings.push(`has a new ${retry.lost}, because the old one is taken.`);
      return this.#post(retry.manifest);
    });
  }

  async #madeMeanwhile(manifest: WholeObject): Promise<WriteResult> {
    const { api, file, missing } = this.#run;
    const current = isDefaultAccount(this.item) && (await readWholeObject(api, this.item.type, manifest));
    const changed = current && (await replaceVersion(api, this.item.type, filledIn(current, manifest) as WholeObject));
    missing.delete(identityOf(manifest));
    if (changed) return written(changed, `added its saved fields from ${file}.`, []);
    return { state: 'left-alone', reason: { code: 'exists', text: 'Something else created it first.' } };
  }

  /** With the UIDs that the owners have now. */
  async #references(links: readonly OwnerLink[]): Promise<OwnerReference[]> {
    const { api, owners } = this.#run;
    const references: OwnerReference[] = [];
    for (const { reference, named, type } of links) {
      const read = owners.get(identityOf(named)) ?? readWholeObject(api, type, named);
      owners.set(identityOf(named), read);
      const owner = await read;
      if (owner && !isTerminating(owner)) references.push({ ...reference, uid: owner.metadata.uid });
      else this.#warnings.push(`has no ownerReference to ${labelOfObject(named)}, because that was deleted meanwhile.`);
    }
    return references;
  }

  async #readAgain(): Promise<WholeObject | undefined> {
    const current = await readWholeObject(this.#run.api, this.item.type, this.item.saved);
    if (current && current.metadata.uid === this.unfinishedUid) return current;
    this.unfinishedUid = undefined;
    this.#warnings.push('was deleted again as soon as it was created.');
    return undefined;
  }

  async #complete(current: WholeObject | undefined, isLast: boolean, attempt = 1): Promise<void> {
    if (!current) return;
    try {
      const withStatus = await this.#withStatus(current);
      if (isLast) await this.#release(withStatus);
    } catch (error) {
      if (![404, 409].includes(statusOf(error) ?? 0) || attempt === ATTEMPTS_ON_CONFLICT) throw error;
      await this.#complete(await this.#readAgain(), isLast, attempt + 1);
    }
  }

  async #withStatus(current: WholeObject): Promise<WholeObject> {
    const { saved, type } = this.item;
    if (!writesStatus(this.item) || this.#status) return current;
    // A status that a controller wrote since the create is newer. For a Job, it only says that we suspended the Job.
    const hasNewer = current.metadata.managedFields?.some(({ subresource }) => subresource === 'status');
    const status = hasNewer && !isFinishedJob(saved) ? filledIn(current.status, saved.status) : saved.status;
    try {
      const changed = isDeepStrictEqual(status, current.status)
        ? current
        : await replaceVersion(this.#run.api, type, { ...current, status } as WholeObject, 'status');
      this.#status = 'written';
      return changed;
    } catch (error) {
      if (statusOf(error) !== 422) throw error;
      this.#status = 'refused';
      const stays = isFinishedJob(saved) ? ', and stays suspended' : '';
      this.#warnings.push(`did not get its saved status${stays}: ${messageOf(error)}`);
      return current;
    }
  }

  async #release(current: WholeObject): Promise<void> {
    const { saved, type, owners, unfinished } = this.item;
    const has = ownersOf(current);
    // A controller may have adopted it, and an object has only one controller.
    const isNew = ({ kind, name, controller }: OwnerReference): boolean =>
      !has.some((each) => (each.kind === kind && each.name === name) || (each.controller && controller));
    const newOwners = await this.#references(
      owners.filter(({ reference, late }) => (late || unfinished) && isNew(reference)),
    );
    const resumes = isFinishedJob(saved) && this.#status === 'written';
    const spec = resumes ? { suspend: saved.spec?.suspend ?? false } : undefined;
    await finishRestore(this.#run.api, type, current, { newOwners, spec });
    this.unfinishedUid = undefined;
  }
}
