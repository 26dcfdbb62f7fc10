import { creationOf, removalOf } from '../../admission/simulated.ts';
import { undotted } from '../../files/document.ts';
import { type Request, targetOf, type User } from '../../kube/admission/request.ts';
import { isTerminating, type KubeObject, nameOf, whole } from '../../kube/kinds.ts';
import { objectIn } from '../../kube/view.ts';
import { placeOf } from '../../output/findings/findings.ts';
import { merge } from '../../policy/format.ts';
import type { PlacedFinding } from '../../rules/finding.ts';
import { RecentDeletes } from '../../rules/shared/recent-deletes.ts';
import { groupBy } from '../../util/collections.ts';
import { messageOf } from '../../util/errors.ts';
import { plural, sanitize } from '../../util/text.ts';
import { asNew } from './defaults.ts';
import type { Inputs, Manifest } from './inputs.ts';
import { withManifests } from './manifest-view.ts';
import { possibleLabels } from './possible-labels.ts';
import { type CheckContext, verdictOn } from './verdict.ts';

/** `view` is the saved state, or one in which everything is unknown. */
interface CheckOptions extends Omit<CheckContext, 'onRuleError'> {
  /** Who writes the manifests. A saved review names its own caller. */
  readonly user: User;
  readonly delete?: boolean;
  readonly force?: boolean;
}

interface CheckResult {
  readonly findings: PlacedFinding[];
  /** Whether some object fails the check, whatever is in the cluster. */
  fails: boolean;
  /** Objects that pass or fail by something that the files do not show. */
  readonly undecided: { readonly subject: string; readonly doubt: string }[];
  judged: number;
}

/** Undefined for a write that never reaches admission. */
async function requestFor(manifest: Manifest, inputs: Inputs, options: CheckOptions): Promise<Request | undefined> {
  const { kind, object } = manifest;
  const { view, user, force } = options;
  if (!options.delete) return { ...creationOf(kind, asNew(object), user), patch: inputs.kustomize.isPatch(manifest) };
  // A delete uses only the manifest's name, so the stored object is judged.
  const stored = await view.get(kind, nameOf(object), object.metadata.namespace);
  const pruned = objectIn(stored);
  // A custom rule may read any field. What a dump does not have of those is taken from the manifest.
  const readWhole = async (): Promise<KubeObject> =>
    objectIn(await view.get(whole(kind), nameOf(object), object.metadata.namespace)) ?? merge(object, pruned ?? object);
  const target = options.policy.customRules.length > 0 ? await readWhole() : (pruned ?? object);
  const repeated = isTerminating(target) && (kind === 'Namespace' || (kind === 'Pod' && !force));
  return repeated || (stored.state === 'absent' && stored.proven) ? undefined : removalOf(kind, target, user, force);
}

function lineOf(item: Inputs['items'][number], path = ''): number {
  const root = 'request' in item ? ['request', item.request.object ? 'object' : 'oldObject'] : [];
  return item.source.lineOf([...root, ...undotted(path)]);
}

export async function check(inputs: Inputs, options: CheckOptions): Promise<CheckResult> {
  const viewFrom = withManifests(options.view, inputs, !options.delete);
  const labelsFor = possibleLabels(options.policy, options.now);
  const result: CheckResult = { findings: [], fails: false, undecided: [], judged: 0 };
  const deletes = new RecentDeletes();
  for (const item of inputs.items) {
    const { file } = item.source;
    const place = (): string => placeOf({ file, line: item.source.lineOf([]) });
    // The webhook skips a rule that fails, but a check must not pass an object that it has not checked.
    const onRuleError = (rule: string, error: unknown): void => {
      inputs.errors.push(`${place()}${rule} could not check this object: ${messageOf(error)}`);
    };
    const request = 'request' in item ? item.request : await requestFor(item, inputs, options);
    if (!request) continue;
    if (options.policy.rulesFor(request).length > 0) result.judged++;
    const context = { ...options, deletes, view: viewFrom(file), onRuleError };
    const verdict = await verdictOn(request, context, labelsFor).catch((error: unknown) =>
      onRuleError('graceguard', error),
    );
    if (!verdict) continue;
    const { findings, fails, doubt } = verdict;
    if (doubt)
      result.undecided.push({ doubt, subject: `${place()}cannot decide on ${request.kind} ${targetOf(request)}` });
    result.fails ||= fails;
    for (const finding of findings) result.findings.push({ ...finding, file, line: lineOf(item, finding.path) });
  }
  return result;
}

/** One line for each thing that is missing, however many objects need it. */
export function undecidedLines({ undecided }: CheckResult): string[] {
  return [...groupBy(undecided, ({ doubt }) => doubt)].map(([doubt, [first, ...others]]) =>
    sanitize(`${first?.subject}${others.length > 0 ? ` and ${plural(others.length, 'more object')}` : ''}. ${doubt}`),
  );
}
