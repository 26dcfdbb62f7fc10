import { leadingError } from '../../diagnosis/errors.ts';
import { problemOf } from '../../evidence/controllers/runners.ts';
import type { CleanupJob } from '../../evidence/finalizers/jobs.ts';
import { hasEnded } from '../../evidence/objects/nearby.ts';
import { fullName, type KubeObject, labelOfObject, nameOf } from '../../kube/kinds.ts';
import { kubectl, whyCommand } from '../../kube/kubectl.ts';
import { errorSteps } from '../errors.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { evidenceAbout, quoteErrors } from '../phrases.ts';

function jobSteps({ job, pod, errors }: CleanupJob, runner: KubeObject, hasFailed: boolean): Step[] {
  const { namespace } = runner.metadata;
  const error = leadingError(errors);
  const repairs =
    error && error.sign !== 'hook' ? errorSteps(error, `the program in ${runner.kind} ${nameOf(runner)}`) : [];
  const again = hasFailed && job ? ' Then delete the Job, so that its controller creates a new one.' : '';
  if (repairs.length > 0) return [...repairs, ...(again ? [step('repair', again.trim())] : [])];
  if (job && errors.some(({ reason }) => reason.startsWith('Suspended '))) {
    const isQueued = Object.keys(job.metadata.labels ?? {}).some((key) => key.startsWith('kueue.x-k8s.io/'));
    const text = isQueued
      ? 'Kueue has not admitted the Job, perhaps because its parent is being deleted. Give its queue the quota, or upgrade Kueue.'
      : 'The Job is suspended. If a queue such as Kueue holds it, have that admit it, or upgrade that. Otherwise set spec.suspend to false.';
    return [step('repair', text)];
  }
  if (!pod)
    return [
      step(
        'repair',
        `Fix what keeps the Job from running.${again} To see its Events`,
        kubectl(namespace, 'describe', labelOfObject(runner)),
      ),
    ];
  if (pod.status?.phase === 'Pending')
    return [
      step(
        'repair',
        `Fix what keeps pod ${nameOf(pod)} from starting. For more on that`,
        whyCommand(namespace, labelOfObject(pod)),
      ),
    ];
  const logs = kubectl(namespace, 'logs', nameOf(pod), '--all-containers', '--tail=100');
  return [step('repair', `Fix what keeps the ${runner.kind} from succeeding.${again} To read its log`, logs)];
}

export function explainCleanupJob(
  cleanupJob: CleanupJob,
): Required<Pick<Explanation, 'summary' | 'evidence' | 'steps'>> {
  const { job, pod, errors } = cleanupJob;
  const runner = (job ?? pod) as KubeObject;
  const hasFailed = job ? hasEnded(job, 'Failed') : pod?.status?.phase === 'Failed';
  const problem = (pod && problemOf(pod)?.replace(/^(.*?)\.?$/, ' It $1.')) ?? '';
  const state = pod && `Pod ${nameOf(pod)}${job ? ' of that Job' : ''} is ${pod.status?.phase ?? 'new'}.${problem}`;
  return {
    summary: `Its controller waits for ${runner.kind} ${fullName(runner)}, which has ${hasFailed ? 'failed' : 'not finished'}.`,
    evidence: [
      ...(state ? [evidenceAbout(runner, state)] : []),
      ...quoteErrors(errors, 2, `${runner.kind} ${nameOf(runner)}: `),
    ],
    steps: jobSteps(cleanupJob, runner, hasFailed),
  };
}
