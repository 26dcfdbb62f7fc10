import { basename, dirname, normalize, relative, sep } from 'node:path';
import { BadReview, parseReview } from '../../admission/review.ts';
import { dotted, type Path } from '../../files/document.ts';
import { type SourceObject, visitObjects } from '../../files/objects.ts';
import { isFolder, type Source, sourcesIn } from '../../files/sources.ts';
import { labelOf, STDIN } from '../../files/text.ts';
import { refuseUnreadableTimes } from '../../files/times.ts';
import type { Request } from '../../kube/admission/request.ts';
import { type KubeObject, kindKey, type TypeRef } from '../../kube/kinds.ts';
import { type Exception, exceptionsIn } from '../../output/findings/exceptions.ts';
import { API_VERSION } from '../../policy/format.ts';
import type { Policy } from '../../policy/policy.ts';
import { hasProtectLabel } from '../../rules/shared/protection.ts';
import { UserError } from '../../util/errors.ts';
import { isRecord, valueAt } from '../../util/prune.ts';
import { listNames, quote, truncate } from '../../util/text.ts';
import { DELETING_KINDS } from '../../vendors/cleanups.ts';
import { tuneCompilerFor } from './compiler.ts';
import { standInsFor } from './declared.ts';
import { withDefaults } from './defaults.ts';
import { excluder } from './exclude.ts';
import { Kustomize } from './kustomize.ts';
import { mismatchesIn, typeOfManifest } from './manifest-type.ts';

export interface Manifest {
  readonly kind: TypeRef;
  readonly object: KubeObject;
  readonly source: SourceObject;
}

interface InputOptions {
  readonly exclude?: readonly string[];
  /** Whether a policy among the files is worth a warning, since none was passed. */
  readonly lacksPolicy: boolean;
  /** For the manifests that name none. */
  readonly namespace: string;
  readonly policy: Policy;
}

/** A repository keeps charts beside its manifests. A chart that is itself named was meant to be checked. */
function isChartSource({ file }: Source, named: string): boolean {
  return relative(named, file).split(sep).indexOf('templates', 1) > 0;
}

/** Other kinds are counted and skipped. Deleting one of DELETING_KINDS can destroy disks. */
function isRead(
  value: Record<string, unknown>,
  type: TypeRef,
  { workloads, customRules, protections }: Policy,
): boolean {
  if (typeof type === 'string' || workloads.of(value)) return true;
  // A file such as a kustomization has a kind too, but no name.
  const isObject = Boolean(
    value.apiVersion && (valueAt(value, 'metadata.name') ?? valueAt(value, 'metadata.generateName')),
  );
  const mayBeJudged = customRules.length + protections.length > 0 || hasProtectLabel({ metadata: {}, ...value });
  return (isObject && mayBeJudged) || DELETING_KINDS.some((each) => kindKey(each) === kindKey(type));
}

/** The content of the files. A file that cannot be read does not stop the others from being checked. */
export class Inputs {
  readonly items: (Manifest | { request: Request; source: SourceObject })[] = [];
  /** Objects of every kind, including those that no rule reads. */
  objects = 0;
  readonly files = new Set<string>();
  /** For each file or document that was skipped, why. */
  readonly skipped: string[] = [];
  readonly errors: string[] = [];
  /** For each chart template that was skipped, why it cannot be read. */
  readonly templates: string[] = [];
  readonly kustomize = new Kustomize();
  /** The objects that operators would make from the manifests. */
  readonly standIns: Omit<Manifest, 'kind'>[] = [];
  readonly exceptions: Exception[] = [];
  /** Lists, which may be empty. */
  #lists = 0;
  /** Files with anything in them but comments. */
  #filled = 0;
  readonly #options: InputOptions;

  private constructor(options: InputOptions) {
    this.#options = options;
  }

  get manifests(): Manifest[] {
    return this.items.filter((item) => 'object' in item);
  }

  static async read(paths: readonly string[], options: InputOptions): Promise<Inputs> {
    const inputs = new Inputs(options);
    const exclude = options.exclude && (await excluder(options.exclude));
    const note = (error: unknown, list = inputs.errors): void => {
      if (!(error instanceof UserError)) throw error;
      list.push(error.message);
    };
    const onPacked = (file: string): void => {
      // A chart's dependencies are not manifests.
      if (basename(dirname(file)) !== 'charts')
        inputs.skipped.push(`skipped the archive ${file}. Pass it as an argument, or --exclude it.`);
    };
    const readPath = async (path: string): Promise<void> => {
      for await (const source of sourcesIn(path, { exclude, onPacked }))
        await inputs.#readFile(source).catch(async (error: unknown) => {
          const isTemplate = isChartSource(source, path) && (await source.read().catch(() => '')).includes('{{');
          note(error, isTemplate ? inputs.templates : inputs.errors);
        });
    };
    for (const path of paths) await readPath(path).catch(note);
    if (exclude && inputs.files.size + inputs.errors.length === 0)
      throw new UserError('--exclude leaves no file to check.');
    // If the templates are all there is, skipping them would check nothing.
    if (inputs.objects === 0) inputs.errors.push(...inputs.templates.splice(0));
    // A pre-commit hook may name any file. But a folder with no manifest, or an empty file, is a failed render.
    if (inputs.files.size > 0 && inputs.#found === 0 && (inputs.#filled === 0 || paths.some(isFolder)))
      inputs.errors.push(`found no Kubernetes object in ${listNames(paths.map(labelOf))}. Did rendering fail?`);
    return inputs;
  }

  get #found(): number {
    return this.objects + this.#lists + this.errors.length;
  }

  async #readFile({ file, read }: Source): Promise<void> {
    if (this.files.has(normalize(file))) return;
    this.files.add(normalize(file));
    const before = this.#found;
    const text = await read();
    tuneCompilerFor(text);
    if (/^[ \t]*(?!---)[^#\s]/m.test(text)) this.#filled++;
    this.kustomize.read(file, text);
    let kindless = 0;
    visitObjects(text, file, {
      onList: () => this.#lists++,
      onObject: (source) => this.#add(source),
      onKindless: (source) => {
        if (!isRecord(source.value.spec)) return;
        if (typeof source.value.apiVersion === 'string') this.#refuse(source, [], 'the object has no "kind".');
        // With no apiVersion either, it may be a patch or a chart's values, which nobody applies.
        else if (kindless++ === 0)
          this.#refuse(source, [], 'skipped a document that has no "apiVersion" or "kind".', this.skipped);
      },
    });
    // Otherwise a pipeline would pass whenever its first command failed.
    if (file === STDIN && this.#found === before)
      throw new UserError('standard input has no Kubernetes object. Did the command before it fail?');
  }

  #add(source: SourceObject): void {
    const { value } = source;
    const { namespace, policy, lacksPolicy } = this.#options;
    const kind = typeOfManifest(value, policy);
    this.objects++;
    this.standIns.push(...standInsFor(value, namespace, policy.workloads).map((object) => ({ object, source })));
    this.exceptions.push(...exceptionsIn(source, namespace));
    if (value.kind === 'AdmissionReview') this.#addReview(source);
    else if (value.apiVersion === API_VERSION && value.kind === 'Policy' && lacksPolicy)
      this.skipped.push(
        `${labelOf(source.file)} is a policy. To check it, or to use it, pass: --policy ${quote(source.file)}`,
      );
    else if (isRead(value, kind, policy) && this.#isWellTyped(kind, source))
      this.items.push({ kind, object: withDefaults(kind, value, namespace), source });
  }

  #addReview(source: SourceObject): void {
    try {
      const request = parseReview(source.value);
      for (const key of ['object', 'oldObject']) refuseUnreadableTimes(source, ['request', key]);
      this.items.push({ request, source });
    } catch (error) {
      if (!(error instanceof BadReview)) throw error;
      this.#refuse(source, [], `not a valid AdmissionReview: ${error.message}.`);
    }
  }

  /** The API server would refuse the object, and a rule that skipped the field would pass it. */
  #isWellTyped(kind: TypeRef, source: SourceObject): boolean {
    const mismatches = mismatchesIn(kind, source.value);
    for (const { path, expected } of mismatches) {
      const given = JSON.stringify(path.reduce<unknown>((value, key) => Reflect.get(Object(value), key), source.value));
      const hint = /^".*(\{\{|\$[{(])/.test(given) ? ' It looks like an unrendered template.' : '';
      this.#refuse(source, path, `${dotted(path)} must be ${expected}, not ${truncate(given, 60)}.${hint}`);
    }
    return mismatches.length === 0;
  }

  #refuse(source: SourceObject, path: Path, text: string, list = this.errors): void {
    list.push(`${labelOf(source.file)}:${source.lineOf(path)}: ${text}`);
  }
}
