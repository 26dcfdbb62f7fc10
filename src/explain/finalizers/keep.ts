// What a person may want to keep, and must see to before any step lets the deletion go on.
import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import type { Sign } from '../../kube/errors/signs.ts';
import { type CustomObject, kindOf, labelOfObject } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { type Step, step } from '../explanation.ts';
import { labelsOf } from './dependents.ts';

/** Such an error may be all that keeps the data. */
const GUARDS: readonly Sign[] = ['locked', 'disabled'];

/** A Secret goes with its finalizer or its owner, and the cleanup that is skipped may have been meant to keep it. */
function saveSteps({ removal }: FinalizerBlocker, { object, related }: Cleanup): Step[] {
  const text =
    object.kind === 'Secret'
      ? 'First save a copy of this Secret. It goes with its finalizer, and may hold the only copy of a key or a password.'
      : `First save a copy of ${labelsOf(related.secrets)}. Kubernetes deletes what this object owns, which may hold the only copy of a key or a password.`;
  return (object.kind === 'Secret' ? removal?.offered : removal && related.secrets.length > 0)
    ? [step('inspect', text)]
    : [];
}

/** The garbage collector deletes what an object owns whether its cleanup runs or not. */
function howToKeep({ object, related, unread }: Cleanup): string {
  const { destroys = [] }: CustomObject = object;
  const such = related.owned.length > 0 ? `, such as ${labelsOf(related.owned)},` : '';
  // What a cluster-wide object owns may be anywhere.
  const mayOwn = related.owned.length + unread.length > 0 || !object.metadata.namespace;
  const detach = mayOwn ? `take this object out of the ownerReferences of all that it owns${such} and ` : '';
  return `${detach}${destroys.length > 0 ? `change ${listNames(destroys)} so that it is kept` : 'remove the finalizer, which skips the cleanup'}`;
}

/** A deletion cannot be cancelled, so the fault that blocks it may be the last chance to save what it would take. */
function mistakeSteps({ error, removal }: FinalizerBlocker, cleanup: Cleanup): Step[] {
  const { object, related } = cleanup;
  const { destroys = [] }: CustomObject = object;
  // The impact model warns of a snapshot's data.
  if (
    kindOf(object) ||
    object.kind?.startsWith('VolumeSnapshot') ||
    !removal ||
    removal.reason === 'never' ||
    removal.reason === 'twin'
  )
    return [];
  const isGuarded = error !== undefined && (GUARDS.includes(error.sign) || destroys.length > 0);
  if (related.running.length === 0 && !(isGuarded && error.class !== 'already-gone')) return [];
  const such = related.running.length > 0 ? `, such as ${labelsOf(related.running)}, which still runs` : '';
  const text = `Finishing this deletion destroys what this object manages${such}. If you want to keep that, fix nothing yet: ${howToKeep(cleanup)}.`;
  const impact = pluginCommand(object.metadata.namespace, 'impact', labelOfObject(object));
  return [related.owned.length > 0 ? step('inspect', `${text} To list what it owns`, impact) : step('inspect', text)];
}

/** A controller that fails for another reason never gets as far as noticing a user. */
function userSteps({ error, removal }: FinalizerBlocker, { related, object }: Cleanup): Step[] {
  const users = related.users.filter(({ kind = '' }) => /Restore|Clone|Import|Export|Migration/.test(kind));
  if (!error || !removal || users.length === 0 || error.class === 'in-use' || error.class === 'waiting') return [];
  const text = `First check that ${labelsOf(users)} has finished. It refers to this ${object.kind}, and a fix that lets the controller finish destroys that data.`;
  return [step('inspect', text)];
}

export function keepSteps(blocker: FinalizerBlocker, cleanup: Cleanup): Step[] {
  return [...userSteps(blocker, cleanup), ...mistakeSteps(blocker, cleanup), ...saveSteps(blocker, cleanup)];
}
