// A file with no clock shows that a deletion began, but not how long ago.

import { isKind, type KubeObject, typeNameOf } from '../kube/kinds.ts';
import { pluginCommand } from '../kube/kubectl.ts';
import { reportsBlocker } from '../kube/namespace.ts';
import { sanitize } from '../util/text.ts';
import { formatDuration, formatTime } from '../util/time.ts';
import { type Answer, evidence, step } from './explanation.ts';

/** `today` is the real time, which the file cannot be later than. */
export function withoutClock(object: KubeObject, graph: Answer, today: number): Answer {
  const { diagnosis } = graph;
  if (diagnosis.stuck || diagnosis.stuckAt === undefined) return graph;
  const target = `${typeNameOf(diagnosis)}/${diagnosis.name}`;
  if (isKind(object, 'Namespace') && reportsBlocker(object)) {
    const headline = sanitize(`${target} is blocked in Terminating, and the file does not say for how long`);
    return { ...graph, diagnosis: { ...diagnosis, stuck: true, headline } };
  }
  const ago = diagnosis.stuckAt < today ? `, which is ${formatDuration(today - diagnosis.stuckAt)} ago` : '';
  const since = `It was stuck if the file was saved after ${formatTime(diagnosis.stuckAt)}${ago}.`;
  const askAgain = step(
    'inspect',
    'Pass --now with the time at which the file was saved, or save the object again with its Node, Lease and Events',
    pluginCommand(diagnosis.namespace, 'dump', target),
  );
  return {
    heldBy: [],
    pending: true,
    diagnosis: {
      ...diagnosis,
      cause: 'cannot-tell',
      headline: sanitize(`${target} is Terminating, and the file does not say for how long`),
      summary: `The file does not say when it was saved. ${since}`,
      evidence:
        diagnosis.cause === 'within-grace' ? [] : [evidence(diagnosis.kind, diagnosis.summary), ...diagnosis.evidence],
      nextSteps: [...diagnosis.nextSteps.filter(({ code }) => code === 'keep-data'), askAgain],
    },
  };
}
