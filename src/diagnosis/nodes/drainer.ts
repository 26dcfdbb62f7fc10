// A drain that stops because the program that runs it fails, or has given up.

import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import type { Sign } from '../../kube/errors/signs.ts';
import { isTerminating, nameOf } from '../../kube/kinds.ts';
import { isReady } from '../../kube/nodes/node.ts';
import { MINUTE } from '../../util/time.ts';
import { rootErrorOf } from '../errors.ts';
import type { NodeBlocker } from './node.ts';

/** These stop a drain whatever its pods do. Another error, such as a timeout, may only echo a refused eviction. */
const OWN_FAULTS: readonly Sign[] = ['rbac', 'credentials', 'certificate', 'program-missing', 'kind-missing', 'panic'];
const DRAIN_FAILED =
  /(fail\w*|unable) ?to ?drain|drain\w*\W.{0,40}(failed|timed out|exceeded|aborted)|drain(failed|timeout)|faileddrain/i;
/** A tool that still tries would have reported again, or finished, by now. */
const SILENCE = 10 * MINUTE;

function lastWordOn({ node, leaving, now }: NodeContents): ReportedError | undefined {
  const [key, message] =
    Object.entries(node.metadata.annotations ?? {}).find(([, value]) => DRAIN_FAILED.test(value)) ?? [];
  if (message) return { source: `Node/${nameOf(node)}`, reason: 'annotation', heading: `Annotation ${key}`, message };
  return leaving?.errors.find(
    ({ reason, message, lastAt = 0 }) =>
      DRAIN_FAILED.test(`${reason} ${message}`) && lastAt >= (leaving.cordonedAt ?? Infinity) && now - lastAt > SILENCE,
  );
}

/** A node that has nothing left to leave keeps its cause, so that `--wait` ends. */
export function withDrainer(given: NodeBlocker, facts: NodeContents, { movable }: DrainOutlook): NodeBlocker {
  const { node, leaving, pods } = facts;
  const isClear = given.cause === 'not-terminating';
  const isRefused = given.cause === 'drain-blocked' && given.onlyWaits;
  if (!node.spec?.unschedulable || !(isClear || isRefused)) return given;
  const isEmpty = isClear && movable.length === 0;
  const failed = leaving?.failedDrainer;
  const error = failed && rootErrorOf(failed.error);
  if (error && isEmpty) return { ...given, error, failedDrainer: failed };
  if (error && (isClear || OWN_FAULTS.includes(error.sign)))
    return { ...given, cause: 'drain-blocked', since: 0, onlyWaits: false, error, failedDrainer: failed };
  const isGoing = leaving?.machine && isTerminating(leaving.machine);
  return isEmpty && pods.state === 'found' && isReady(node) && !isGoing
    ? { ...given, gaveUp: lastWordOn(facts) }
    : given;
}
