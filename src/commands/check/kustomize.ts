// What `check` must know of kustomize, when it is given a folder that has not been rendered.
import { basename, dirname, join, normalize } from 'node:path';
import { parseDocuments } from '../../files/parse.ts';
import { labelOf } from '../../files/text.ts';
import type { Workload } from '../../kube/kinds.ts';
import { isRecord, valueAt } from '../../util/prune.ts';
import type { Manifest } from './inputs.ts';

const PATCH_KEYS = ['patches', 'patchesStrategicMerge', 'patchesJson6902'];
/** The API server refuses these without a selector, and a patch seldom repeats it. */
const NEED_SELECTOR = ['StatefulSet', 'Deployment', 'DaemonSet', 'ReplicaSet'];

function wordsIn(value: unknown): string[] {
  return JSON.stringify(value)
    .replaceAll('\\n', ' ')
    .split(/[^\w.-]+/);
}

/** A JSON patch in a file of its own is not read. */
function mayCount(entry: unknown): boolean {
  return /replica/i.test(JSON.stringify(entry)) || (isRecord(entry) && 'target' in entry && 'path' in entry);
}

export class Kustomize {
  readonly #patchFiles = new Set<string>();
  /** The words in `replicas` and in patches that may set a replica count. They include their targets' names. */
  readonly scaled = new Set<string>();
  /** The same for the patches of PDBs. */
  readonly #budgets = new Set<string>();

  /** A kustomization need not say its kind, so it is known by its file's name. */
  read(file: string, text: string): void {
    if (!/^kustomization\.ya?ml$/i.test(basename(file))) return;
    for (const { value } of parseDocuments(text, labelOf(file))) {
      const entries = PATCH_KEYS.flatMap((key) => valueAt(value, key) ?? []);
      for (const entry of entries)
        this.#patchFiles.add(join(dirname(file), String(isRecord(entry) ? entry.path : entry)));
      for (const word of wordsIn([entries.filter(mayCount), valueAt(value, 'replicas')])) this.scaled.add(word);
      const ofBudgets = entries.map(wordsIn).filter((words) => words.includes('PodDisruptionBudget'));
      for (const word of ofBudgets.flat()) this.#budgets.add(word);
    }
  }

  /** Whether fields of the manifest may be set elsewhere. That includes a PDB that a kustomization changes. */
  isPatch({ object, source }: Manifest): boolean {
    const { kind = '', spec } = object as Workload;
    const isFragment = NEED_SELECTOR.includes(kind) && !spec?.selector;
    const isChanged = kind === 'PodDisruptionBudget' && this.#budgets.has(object.metadata.name ?? '');
    return isFragment || isChanged || this.#patchFiles.has(normalize(source.file));
  }
}
