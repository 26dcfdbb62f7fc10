// Saves objects in a new file before an operation deletes them. `restore` reads that file.

import { accessSync, constants, lstatSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Api } from '../../cluster/client/api.ts';
import type { Access } from '../../cluster/client/inspection.ts';
import { readWholeObject } from '../../evidence/restore.ts';
import { readWhole } from '../../files/text.ts';
import { isKind, type KubeObject, kindKey } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import type { WholeObject } from '../../kube/schema/whole-object.ts';
import { uniqueBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { messageOf, UserError, unlessThrown } from '../../util/errors.ts';
import type { TypeOf } from '../operation/current.ts';
import { rbacFor } from '../operation/rbac.ts';
import { backupText, parseBackup } from './format.ts';
import { whyNotRestored } from './made-again.ts';

/** What the user would want back. The rest changes during a deletion. */
function contentOf({ status: _status, metadata, ...content }: WholeObject): object {
  return { content, labels: metadata.labels };
}

function isSavedAs(current: WholeObject, saved: WholeObject | undefined): boolean {
  if (!saved) return false;
  // An earlier run of teardown scaled it to 0.
  const wasScaled = kindKey(current) === 'StatefulSet' && current.spec?.replicas === 0;
  const before = wasScaled ? { ...current, spec: { ...current.spec, replicas: saved.spec?.replicas } } : current;
  return isDeepStrictEqual(contentOf(before), contentOf(saved));
}

/** Events and Leases change all the time, and pods are replaced, so an earlier run's file need not match them. */
function mustMatch(object: KubeObject): boolean {
  const isChurn = isKind(object, 'Lease') || kindKey(object) === 'Endpoints.';
  return !isChurn && (whyNotRestored(object) === undefined || Boolean(object.metadata.finalizers?.length));
}

export class Backup {
  readonly file: string;
  readonly #api: Api;
  readonly #typeOf: TypeOf;

  constructor(file: string, api: Api, typeOf: TypeOf) {
    this.file = file;
    this.#api = api;
    this.#typeOf = typeOf;
  }

  get note(): string {
    const command = pluginCommand(undefined, 'restore', this.file.startsWith('-') ? `./${this.file}` : this.file);
    return `The backup contains objects, not disks. To bring the objects back, run: ${command}`;
  }

  rbacFor(objects: readonly KubeObject[]): Access[] {
    return objects.flatMap((object) => rbacFor(['get'], this.#typeOf(object), object.metadata));
  }

  /** What an earlier run saved in the file. Empty if the file is missing, or is no backup. */
  saved(): WholeObject[] {
    return (
      unlessThrown(() => (lstatSync(this.file).isFile() ? parseBackup(readWhole(this.file), this.file) : [])) ?? []
    );
  }

  /** Throws unless the file can be made, or an earlier run has already saved these same objects in it. */
  async check(objects: readonly KubeObject[]): Promise<void> {
    if (!this.#exists()) return this.#writing(() => accessSync(dirname(this.file), constants.W_OK));
    const saved = new Map(this.saved().map((item) => [item.metadata.uid, item]));
    const isSaved = (current: WholeObject): boolean => isSavedAs(current, saved.get(current.metadata.uid));
    if (saved.size === 0 || !(await this.#readAll(objects.filter(mustMatch))).every(isSaved))
      throw new UserError(
        `${this.file} exists, and is not a backup of these objects. It is never overwritten. Choose another file.`,
      );
  }

  /** Writes the whole file or none of it. `more` is saved too, but an earlier run's file need not have it. */
  async write(objects: readonly KubeObject[], more: readonly KubeObject[] = []): Promise<void> {
    if (this.#exists()) return this.check(objects);
    const whole = await this.#readAll(uniqueBy([...more, ...objects], ({ metadata }) => metadata.uid ?? ''));
    if (whole.length === 0) return;
    this.#writing(() => {
      const text = backupText(whole);
      try {
        writeFileSync(this.file, text, { flag: 'wx', mode: 0o600, flush: true });
      } catch (error) {
        // A partial file must not be mistaken for a backup.
        if ((error as NodeJS.ErrnoException).syscall !== 'open') rmSync(this.file);
        throw error;
      }
    });
  }

  #exists(): boolean {
    return unlessThrown(() => lstatSync(this.file)) !== undefined;
  }

  #readAll(objects: readonly KubeObject[]): Promise<WholeObject[]> {
    return flatMapAsync(objects, async (object) => {
      const whole = await readWholeObject(this.#api, this.#typeOf(object), object);
      return whole && whole.metadata.uid === object.metadata.uid ? [whole] : [];
    });
  }

  #writing(work: () => void): void {
    try {
      work();
    } catch (error) {
      throw new UserError(`cannot write the backup ${this.file}: ${messageOf(error)}`);
    }
  }
}
