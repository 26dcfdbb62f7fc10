import { leadingError } from '../../diagnosis/errors.ts';
import { problemOf } from '../../evidence/controllers/runners.ts';
import type { CleanupJob } from '../../evidence/finalizers/jobs.ts';
import { hasEnded } from '../../evidence/objects/nearby.ts';
import { fullName, labelOfObject, nameOf } from '../../kube/kinds.ts';
import { kubectl, whyCommand } from '../../kube/kubectl.ts';
import { errorSteps } from '../errors.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { evidenceAbout, quoteErrors } from '../phrases.ts';

function jobSteps({ job, pod, errors }: CleanupJob, hasFailed: boolean): Step[] {
  const { namespace } = job.metadata;
  const error = leadingError(errors);
  const repairs = error && error.sign !== 'hook' ? errorSteps(error, `Job ${nameOf(job)}`) : [];
  const again = hasFailed ? ' Then delete the Job, so that its controller creates a new one.' : '';
  if (repairs.length > 0) return [...repairs, ...(again ? [step('repair', again.trim())] : [])];
  if (!pod)
    return [
      step(
        'repair',
        `Fix what keeps the Job from running.${again} To see its Events`,
        kubectl(namespace, 'describe', labelOfObject(job)),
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
  return [step('repair', `Fix what keeps the Job from succeeding.${again} To read its log`, logs)];
}

export function explainCleanupJob(
  cleanupJob: CleanupJob,
): Required<Pick<Explanation, 'summary' | 'evidence' | 'steps'>> {
  const { job, pod, errors } = cleanupJob;
  const hasFailed = hasEnded(job, 'Failed');
  const problem = (pod && problemOf(pod)?.replace(/^(.*?)\.?$/, ' It $1.')) ?? '';
  const state = pod && `Pod ${nameOf(pod)} of that Job is ${pod.status?.phase ?? 'new'}.${problem}`;
  return {
    summary: `Its controller waits for Job ${fullName(job)}, which has ${hasFailed ? 'failed' : 'not finished'}.`,
    evidence: [...(state ? [evidenceAbout(job, state)] : []), ...quoteErrors(errors, 2, 'The Job has ')],
    steps: jobSteps(cleanupJob, hasFailed),
  };
}
