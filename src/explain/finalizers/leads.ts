// What a lead means, and what to do about it.

import type { Lead } from '../../diagnosis/finalizers/leads.ts';
import { describeObject, isTerminating, type KubeObject, labelOfObject } from '../../kube/kinds.ts';
import { whyCommand } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { deleteFewStep } from '../delete-steps.ts';
import { type Step, step } from '../explanation.ts';
import { labelsOf } from './dependents.ts';

function describeMember(cluster: KubeObject | undefined): string {
  if (!cluster) return 'a member cluster that was not found';
  return `${labelOfObject(cluster)}, which is ${isTerminating(cluster) ? 'being deleted' : 'not ready'}`;
}

export function describeLead(lead: Lead, { kind }: KubeObject): string {
  switch (lead.code) {
    case 'twin':
      return `${describeObject(lead.object)} has the same name and settings in its spec, so the cleanup would probably destroy what that object still manages.`;
    case 'never-created':
      return lead.lackedId
        ? `Unlike the other ${kind} objects, it has no ${lead.lackedId}, so its resource was probably never created.`
        : 'This object never became ready, so its resource was probably never created.';
    case 'no-load-balancer':
      return `Its type is ${lead.type}, so it has no load balancer, and the controller does not look at it. A chart or a manifest probably added the finalizer.`;
    case 'owner-waits':
      return `Its owner, ${labelOfObject(lead.object)}, waits for it in a foreground deletion. If the controller waits for that owner to go, each waits for the other.`;
    case 'owner-lives':
      return `Its owner, ${labelOfObject(lead.object)}, is not being deleted. The controller may release this object only when the owner goes, or no longer asks for it.`;
    case 'retained':
      return 'Its policy is Retain, so the controller has nothing to delete, and may never look at it.';
    case 'own-server-down':
      return `Its own ${labelOfObject(lead.object)} has no ready pod, and the cleanup may need that.`;
    case 'lost-setting':
      return `Unlike the others that have this finalizer, it lacks ${lead.key}, so the controller may ignore it.`;
    case 'sharded':
      return `Its label ${lead.key} may give it to another copy of the controller.`;
    case 'lost-node':
      return `Each node removes its own finalizer, and node ${lead.node} was not found.`;
    case 'other-class':
      return `Its class is ${lead.own}, but the others that have this finalizer use ${lead.usual}. So that controller probably ignores it now.`;
    case 'member-cluster':
      return `Its namespace is kept for ${describeMember(lead.object)}. The finalizer probably belongs to the agent in that cluster.`;
    case 'parent-deleted':
      return `It refers to ${describeObject(lead.object)}, which is being deleted too. The controller may need that to be running.`;
    case 'owns':
      return `It may also wait for ${labelsOf(lead.objects)}, which Kubernetes deletes only after this object, their owner.`;
    case 'waits-for-owned':
      return `It still owns ${labelsOf(lead.objects)}. Kubernetes deletes those only after their owner, so if the controller waits for them, it waits forever.`;
    case 'left-over':
      return lead.removed.length > 0
        ? `Finalizer ${listNames(lead.removed)} has been removed, so this one may belong to an add-on or a feature that no longer runs.`
        : `No other ${kind} has this finalizer, so it may come from a manifest or an older version, and nothing may handle it.`;
  }
}

/** Undefined where the usual steps for a silent controller fit. `who` is the controller. */
export function leadStep(lead: Lead, who: string): Step | undefined {
  const prevent = `An upgrade of ${who} may prevent this.`;
  switch (lead.code) {
    case 'twin':
      return step(
        'inspect',
        `Check that both objects manage the same resource. If so, repair nothing and change none of its users, ` +
          'since that lets the cleanup run. Remove the finalizer instead.',
      );
    case 'never-created':
      return step(
        'inspect',
        `Check whether the resource exists in the system that ${who} manages. If it does not, there is nothing to clean up, ` +
          'so remove the finalizer, or upgrade to a version that handles this. If it exists, go on with the next step.',
      );
    case 'no-load-balancer':
      return step(
        'inspect',
        'Check that this Service never had the type LoadBalancer, or that its load balancer is gone. If so, remove the finalizer, here and in its manifest.',
      );
    case 'retained':
      return step(
        'inspect',
        `Check that the policy is still Retain. If so, removing the finalizer loses no data. ${prevent}`,
      );
    case 'own-server-down':
      return step(
        'repair',
        `Get ${labelOfObject(lead.object)} running. If it never ran, or cannot, upgrade ${who}, or have it skip that part of its cleanup, ` +
          "with a deletion mode or policy in this object's spec, or by removing the finalizer. To see why it is down",
        whyCommand(lead.object.metadata.namespace, labelOfObject(lead.object)),
      );
    case 'lost-setting':
      return step(
        'repair',
        `If ${lead.key} was removed from this object, put it back, so that ${who} cleans up. ${prevent}`,
      );
    case 'sharded':
      return step(
        'repair',
        `Check that the copy which handles its ${lead.key} runs. If not, start it, or change that label to one that ${who} handles.`,
      );
    case 'lost-node':
      return step('inspect', `Check that node ${lead.node} is gone for good. If so, remove its finalizer. ${prevent}`);
    case 'other-class':
      return step(
        'inspect',
        `Check whether ${who} left anything behind when the class changed. If not, remove the finalizer. ${prevent}`,
      );
    case 'member-cluster':
      return step(
        'repair',
        'If that cluster still exists, get its agent running and connected again. If it is gone or was detached, ' +
          'remove the finalizer, which leaves whatever runs there. A newer hub may do that by itself.',
      );
    case 'parent-deleted':
      return step(
        'inspect',
        `Check whether what this object manages goes with ${labelOfObject(lead.object)}. If so, there is nothing to clean up, ` +
          `so remove the finalizer. ${prevent} Or next time, delete this object first.`,
      );
    case 'waits-for-owned':
      return deleteFewStep(
        `Upgrade ${who} to a version that deletes them itself. Or, only if the controller waits for them and you want them deleted, run`,
        lead.objects,
      );
    case 'owner-waits':
    case 'owner-lives':
    case 'owns':
    case 'left-over':
      return undefined;
  }
}
