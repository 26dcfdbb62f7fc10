// A file with no clock shows that a deletion began, but not how long ago.
import { type Chain, evidence, step } from '../../diagnosis/types.ts';
import { isKind, type KubeObject, typeNameOf } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import { reportsBlocker } from '../../kube/namespace.ts';
import { sanitize } from '../../util/text.ts';
import { formatDuration, formatTime } from '../../util/time.ts';

/** `today` is the real time, which the file cannot be later than. */
export function withoutClock(object: KubeObject, chain: Chain, today: number): Chain {
  const { diagnosis } = chain;
  if (diagnosis.stuck || diagnosis.stuckAt === undefined) return chain;
  const target = `${typeNameOf(diagnosis)}/${diagnosis.name}`;
  if (isKind(object, 'Namespace') && reportsBlocker(object)) {
    const headline = sanitize(`${target} is blocked in Terminating, and the file does not say for how long`);
    return { ...chain, diagnosis: { ...diagnosis, stuck: true, headline } };
  }
  const ago = diagnosis.stuckAt < today ? `, which is ${formatDuration(today - diagnosis.stuckAt)} ago` : '';
  const since = `It was if the file was saved after ${formatTime(diagnosis.stuckAt)}${ago}.`;
  const askAgain = step(
    'inspect',
    'Pass --now with the time at which it was saved, or save it again with its Node, Lease and Events',
    pluginCommand(diagnosis.namespace, 'dump', target),
  );
  return {
    heldBy: [],
    pending: true,
    diagnosis: {
      ...diagnosis,
      cause: 'cannot-tell',
      headline: sanitize(`${target} is terminating, and the file does not say for how long`),
      summary: `With no clock in the file, graceguard cannot tell whether it was stuck. ${since}`,
      evidence:
        diagnosis.cause === 'within-grace' ? [] : [evidence(diagnosis.kind, diagnosis.summary), ...diagnosis.evidence],
      nextSteps: [...diagnosis.nextSteps.filter(({ code }) => code === 'keep-data'), askAgain],
    },
  };
}
