import type { JudgeContext } from '../../admission/judge.ts';
import { creationOf, removalOf } from '../../admission/simulated.ts';
import { type Path, undotted } from '../../files/document.ts';
import { labelOf } from '../../files/text.ts';
import type { Request, User } from '../../kube/admission/request.ts';
import { isTerminating, nameOf } from '../../kube/kinds.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import type { PlacedFinding } from '../../rules/finding.ts';
import { messageOf } from '../../util/errors.ts';
import { asNew } from './defaults.ts';
import type { Inputs, Manifest, SavedReview } from './inputs.ts';
import { withManifests } from './manifest-view.ts';
import { PossibleLabels } from './possible-labels.ts';
import { type Doubt, type Gate, verdictOn } from './verdict.ts';

export interface CheckOptions extends Gate, Required<Pick<JudgeContext, 'policy' | 'now'>> {
  /** The saved state, or a view in which everything is unknown. */
  readonly cluster: ClusterView;
  /** Who writes the manifests. A saved review names its own caller. */
  readonly user: User;
  readonly write: 'create' | 'delete' | 'force-delete';
}

export type Undecided = Doubt & {
  readonly request: Request;
  /** `FILE:LINE`. */
  readonly place: string;
};

interface CheckResult {
  readonly findings: PlacedFinding[];
  /** Whether some object fails the check, whatever is in the cluster. */
  fails: boolean;
  /** Objects that pass or fail by something that the files do not show. */
  readonly undecided: Undecided[];
  /** Rules that failed. The webhook skips them, but a check must not pass an object that it has not checked. */
  readonly errors: string[];
  judged: number;
}

/** Undefined for a write that never reaches admission. */
async function requestFor(
  manifest: Manifest,
  patch: boolean,
  { cluster, user, write }: CheckOptions,
): Promise<Request | undefined> {
  const { kind, object } = manifest;
  if (write === 'create') return { ...creationOf(kind, asNew(object), user), patch };
  // A delete uses only the manifest's name, so the stored object is judged.
  const stored = await cluster.get(kind, nameOf(object), object.metadata.namespace);
  const target = objectIn(stored) ?? object;
  const force = write === 'force-delete';
  const repeated = isTerminating(target) && (kind === 'Namespace' || (kind === 'Pod' && !force));
  return repeated || (stored.state === 'absent' && stored.proven) ? undefined : removalOf(kind, target, user, force);
}

function pathToObject(item: Manifest | SavedReview): Path {
  return 'request' in item ? ['request', item.request.object ? 'object' : 'oldObject'] : [];
}

export async function check(inputs: Inputs, options: CheckOptions): Promise<CheckResult> {
  const { items, kustomize } = inputs;
  const viewFrom = withManifests(options.cluster, inputs, options.write === 'create');
  const result: CheckResult = { findings: [], fails: false, undecided: [], errors: [], judged: 0 };
  const { policy, now } = options;
  const possibleLabels = new PossibleLabels(policy);
  for (const item of items) {
    const { file, lineOf } = item.source;
    const place = (): string => `${labelOf(file)}:${lineOf([])}`;
    const onRuleError = (rule: string, error: unknown): void => {
      result.errors.push(`${place()}: ${rule} could not check this object: ${messageOf(error)}`);
    };
    const request = 'request' in item ? item.request : await requestFor(item, kustomize.isPatch(item), options);
    if (!request) continue;
    if (policy.rulesFor(request).length > 0) result.judged++;
    const context = { policy, now, view: viewFrom(file), onRuleError };
    const verdict = await verdictOn(request, context, options, possibleLabels).catch((error: unknown) =>
      onRuleError('graceguard', error),
    );
    if (!verdict) continue;
    if (verdict.doubt) result.undecided.push({ ...verdict.doubt, request, place: place() });
    result.fails ||= verdict.fails;
    for (const finding of verdict.findings) {
      const line = lineOf([...pathToObject(item), ...undotted(finding.path ?? '')]);
      result.findings.push({ ...finding, file, line });
    }
  }
  return result;
}
