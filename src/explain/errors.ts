// What an error of each class means, and the repair that it calls for.

import type { RootError } from '../diagnosis/errors.ts';
import { accountNamed, missingRuleFor } from '../evidence/controllers/rbac.ts';
import { isSettingKind } from '../evidence/finalizers/referents.ts';
import type { RefusedRequest } from '../kube/errors/classify.ts';
import type { Sign } from '../kube/errors/signs.ts';
import { truncate } from '../util/text.ts';
import { type Step, step } from './explanation.ts';

/** `cause` follows the name of the program that got the error. */
type Wording = (error: RootError, who: string) => readonly [cause: string, fix?: string];

const UPGRADE = 'a newer version may handle this';
const HANGS = 'If it answers other requests, it hangs on this one, so read its log and repair the resource there. ';

function missingName({ object }: RootError): string {
  if (!object) return 'the object that the error names';
  return `${object.kind} ${[object.namespace, object.name].filter(Boolean).join('/')}`;
}

// biome-ignore format: a table reads best with each cause above its fix
const WORDINGS: Readonly<Record<Sign, Wording>> = {
  rbac: ({ rule }, who) => [
    `lacks RBAC${rule ? ` to ${rule.verb} ${rule.resource}` : ''}`,
    `Restore the role of ${rule?.user ?? who}, so that it has the RBAC rule that the error names.`],
  permission: ({ permission, text }, who) => [
    `lacks ${permission ? `the permission ${permission}` : 'a permission'}`,
    permission
      ? `Grant ${permission} to the identity that ${who} uses. If it should not need that, upgrade ${who}.`
      : `A server outside Kubernetes denies ${who} access${/\bmount/i.test(text) ? ' when it mounts the volume' : ''}. ` +
        "See in that server's log which account is refused: a part of the server may use an account of its own. Grant that access to that account alone. " +
        'If it should not need that access, upgrade it.'],
  'reference-grant': (_, who) => [
    'may not follow a reference to another namespace',
    `Restore the ReferenceGrant that allowed it, and keep that until the deletion is done. Or upgrade ${who}: ${UPGRADE}.`],
  eviction: () => [
    'cannot evict the pods of a node',
    'The message says what blocks the eviction of each pod. Fix each cause. For a PDB, the workload needs another replica that can run elsewhere, ' +
      'or a looser PDB. If the node is down for good, have the controller skip the drain. For more, ask about that node itself, in its own cluster.'],
  'no-pod': (_, who) => [
    'needs a pod for its cleanup, and that pod does not run',
    `Get that pod running, at least until the deletion is done. If it runs already, upgrade ${who}. If the pod never ran, or is gone for good, have the controller ` +
      'skip that part of its cleanup: look for a force or skip annotation in its documentation, or upgrade it.'],
  defect: (_, who) => [
    'fails on a bug of its own',
    `Retrying cannot help. Upgrade ${who}: ${UPGRADE}.`],
  locked: (_, who) => [
    'waits for a lock, or for an earlier operation',
    `Check whether that operation still runs. Only if it has ended, such as when ${who} was killed, release its lock ` +
      'or clear its pending state.'],
  quorum: (_, who) => [
    'will not remove a member that the others still need',
    'Bring the failed members back, or add one, so that enough remain. ' +
      `If all of them are being deleted, the check can never pass, so upgrade ${who}: ${UPGRADE}.`],
  'api-disabled': () => [
    'calls an API that is turned off for its cloud project or account',
    'Enable the API, billing or subscription that the error names, at least until the deletion is done. No new role helps.'],
  'cache-sync': (_, who) => [
    'cannot list one of the kinds that it watches',
    `Install the CRDs of this version of ${who}, which Helm does not upgrade, and check that its role covers them. Its log names the kind.`],
  standby: (_, who) => [
    'waits for a leader Lease that another process holds',
    `Look at the holder of that Lease. If it is a stray or an old copy of ${who}, stop that copy.`],
  anonymous: (_, who) => [
    'calls a cluster with no valid credentials',
    `Renew the kubeconfig or the token that ${who} uses for that cluster. Grant nothing to system:anonymous.`],
  full: () => [
    'has run out of disk space',
    'Enlarge the disk that is full, or free space on it. A deletion needs room to write too.'],
  exists: (_, who) => [
    'tries to create something that already exists',
    `Retrying cannot help. If that is a snapshot or a backup, keep it, and set another name for the new one. ` +
      `If it is a Job or a pod that an earlier attempt left behind, remove it. Otherwise upgrade ${who}: ${UPGRADE}.`],
  'wrong-state': () => [
    'cannot act on the resource in its current state',
    'Look at the resource at its provider: it may still be attached, or busy with another operation. ' +
      'Once nothing uses it, detach it, or let that operation end.'],
  admission: ({ admission }) => [
    `has a request refused by ${admission ? `admission ${admission.by} ${admission.name}` : 'admission'}`,
    `Do what ${admission?.name ?? 'the webhook'} asks, fix its server, or exempt this request from it.`],
  restricted: () => [
    'has a request refused by a policy or a quota',
    'Relax the policy or quota that the error names, at least until the deletion is done.'],
  protected: () => [
    'is stopped by deletion protection',
    'Only if you want to destroy the protected resource, turn off the protection that the error names.'],
  'object-missing': (error, who) => [
    `cannot find ${missingName(error)}`,
    `Restore ${missingName(error)}, and keep it until the deletion is done.` +
      (error.object && !isSettingKind(error.object.kind)
        ? ` But if ${who} made that itself, it fails on what is already cleaned up, so upgrade it or skip its cleanup.`
        : '')],
  'kind-missing': ({ object, text }, who) => [
    `needs ${object ? `the kind ${object.name}` : 'a kind'}, which the cluster does not serve`,
    /in version \W{1,3}(?:(?:policy|extensions|apps|batch|autoscaling)|(?:networking|rbac\.authorization)\.k8s\.io)\//.test(text)
      ? `Kubernetes has removed that API version, so no CRD brings it back. For a Helm release, update its stored manifest with the mapkubeapis plugin. Otherwise upgrade ${who}.`
      : `Install the CRD of ${object?.name ?? 'that kind'} again, at that version, and keep it until the deletion is done. ` +
      `If this cluster never had that kind, upgrade ${who}: ${UPGRADE}.`],
  'in-use': (_, who) => [
    'cannot finish, because something still uses the resource',
    'Find the user of the resource. If the error names none, look at the provider for what still uses it, ' +
      'such as something that a failed deletion left behind. Let it finish, or move it off the resource. ' +
      `Remove it only if its owner agrees. If nothing uses the resource, or ${who} should leave it or its user alone, change nothing there, and upgrade it.`],
  'delete-conflict': () => [
    'gets a conflict (409) for its delete, which usually means that something still uses the resource',
    'Look at the provider for what is still attached to the resource, such as a load balancer or a port that was left ' +
      'behind. Remove that only if its owner agrees.'],
  'not-empty': () => [
    'cannot delete the resource, because it is not empty',
    'Save what you need from the resource. Only if you want to destroy the rest, and nothing else uses it, empty the resource at its provider. ' +
      'To keep it instead, have the controller leave it behind, or skip its cleanup.'],
  network: ({ endpoint, text }, who) => [
    `cannot reach ${endpoint ?? 'a server that it needs'}`,
    `Bring ${endpoint ?? 'that server'} back, or fix the address, DNS or network path that ${who} uses for it. ` +
      (text.includes('proxyconnect') ? 'It is the HTTP proxy that does not answer, so fix that, or NO_PROXY. ' : '') +
      (text.includes('i/o timeout') ? 'A NetworkPolicy or a firewall may drop the connection. ' : '') +
      (/timeout exceeded while awaiting|deadline exceeded/i.test(text) ? HANGS : '') +
      `If the server was deleted on purpose, or never ran, a newer ${who} may finish without it.`],
  'read-only': (_, who) => [
    'uses a server that is read-only or sealed',
    `Make that server take writes again, or point ${who} at the one that does.`],
  'input-missing': (_, who) => [
    'cannot get the source, chart or template that it needs for its cleanup',
    `Put back what the error names, or point this object at a revision that still exists. Or upgrade ${who}: ${UPGRADE}.`],
  'program-missing': (_, who) => [
    'cannot find a program or module that it runs',
    `Run ${who} from an image that has what the error names.`],
  conversion: () => [
    'needs a conversion webhook that is down',
    'Start the operator that serves the conversion webhook, at least until the deletion is done.'],
  credentials: ({ endpoint }, who) => [
    `has no valid credentials${endpoint ? ` for ${endpoint}` : ''}`,
    `Renew or restore the credentials that ${who} uses. Restart it if it reads them only when it starts. ` +
      'If they are valid, check their permissions and that the cloud still trusts the cluster\'s issuer, or upgrade it: it may use the wrong ones for a deletion.'],
  certificate: ({ endpoint }, who) => [
    `cannot set up TLS${endpoint ? ` with ${endpoint}` : ''}`,
    `Renew the certificate that the error names, or give ${who} the CA that signed it. ` +
      'If a change to the TLS settings began this, undo that change, or upgrade.'],
  throttled: (_, who) => [
    'is over the rate limit of an API',
    `Reduce the other calls to that API, or raise its limit. Do not restart ${who}: that makes more calls.`],
  'already-gone': (_, who) => [
    'keeps failing because something is not found, so the resource may be already gone',
    `Retrying cannot help. Check at the provider that the resource is gone. Then upgrade ${who}: ${UPGRADE}.`],
  'namespace-closed': (_, who) => [
    'tries to create an object in a Terminating namespace, which Kubernetes never allows',
    `Retrying cannot help. Upgrade ${who}: ${UPGRADE}. Next time, delete this object before its namespace.`],
  disabled: () => [
    'cannot delete the resource, because its server has deletion turned off',
    'Retrying cannot help. Only if you want to destroy the resource and its data, turn deletion on in that server.'],
  invalid: ({ text }, who) => [
    'writes an object that the API server rejects as invalid',
    text.includes('immutable')
      ? `Retrying cannot help, because its update changes an immutable field. Upgrade ${who}: ${UPGRADE}.`
      : `Retrying cannot help. Correct the field that the error names, or upgrade ${who}: ${UPGRADE}.`],
  rejected: ({ text, general }, who) => general ? [
    'cannot start with its settings',
    `Correct the setting or the file that the error names, or roll back the last change to ${who}.`] : [
    'sends a request that can never succeed',
    'Retrying cannot help. If the error names a setting, correct it, but never to name another resource, which would be deleted. ' +
      'If a server refuses the deletion, check there whether anything still uses the resource. ' +
      (/not supported|unsupported|not implemented/i.test(text)
        ? `Otherwise check that ${who} supports that server's version, and upgrade whichever is behind.`
        : `Otherwise upgrade ${who}: ${UPGRADE}.`)],
  panic: (_, who) => [
    'crashes on a bug',
    `Retrying cannot help. Upgrade ${who}: ${UPGRADE}.`],
  paused: () => [
    'is paused',
    'Clear the pause that the message names. Ask first why it was set.'],
  approval: () => [
    'waits for a person to approve the deletion',
    'Only if you want to delete what the message names, approve the deletion.'],
  instructed: () => [
    'waits for a person to change a setting',
    'Check at the provider what the message is unsure of, or warns about. Then make the change that it asks for.'],
  hook: () => [
    'waits for a hook or a Job',
    'Find the hook or Job that the message names, and fix what keeps it from succeeding.'],
  waiting: ({ text }, who) => [
    'is waiting',
    `Find what it waits for${text ? ` ("${truncate(text, 120)}")` : ''}, and why that has not happened. ` +
      `If it is broken, fix it. For a server, check the backend that ${who} is configured to call. ` +
      `If it is over, or is not meant to happen, do not force it, but upgrade ${who}: ${UPGRADE}.`],
  unset: (_, who) => [
    'needs a setting that is not set',
    `Set what the error names, on this object or in the settings of ${who}. ` +
      `If it was left out on purpose, upgrade ${who}: ${UPGRADE}.`],
  'bad-state': () => [
    'cannot act on the resource in its current state',
    'Look at the resource at its provider. Let its operation end, or repair it there. ' +
      'Or delete it there, if you do not need it.'],
  'server-error': (_, who) => [
    'gets an internal error from a server',
    'Fix the error on that server, or read its log for the reason. It may need a service that is down, ' +
      `or refuse because another entry still depends on this one. If neither is so, the request is wrong or the resource is already gone, so upgrade ${who}: ${UPGRADE}.`],
  ignored: (_, who) => [
    'ignores this object',
    `If the message names a class, a label or a setting that makes ${who} leave this object out, put that back. ` +
      `Otherwise it skips its cleanup and forgets the finalizer, so upgrade it: ${UPGRADE}.`],
  conflict: () => ['conflicts with another writer'],
  unknown: () => ['keeps failing'],
};

/** One sentence. `who` got the error, such as `the CSI driver`. */
export function errorCause(error: RootError, who: string): string {
  const subject = who.replace(/^the /, 'The ').replace(/^its /, 'Its ');
  return `${subject} ${WORDINGS[error.sign](error, who)[0]}.`;
}

export function howToGrant(isInClosedNamespace: boolean): string {
  return isInClosedNamespace
    ? 'A Terminating namespace takes no new Role, so grant it for the whole cluster, and take it back afterwards'
    : 'Restore its role, or run';
}

/** Anyone who can write an Event can forge an error, so no printed command hands out the keys to the cluster. */
function givesTooMuch({ verb, group, resource }: RefusedRequest, isClusterWide: boolean): boolean {
  if (/^(escalate|bind|impersonate|approve|sign)$/.test(verb) || /\/(exec|attach|proxy|token)$/.test(resource))
    return true;
  const writes = !/^(get|list|watch|delete)$/.test(verb);
  return (writes && /^(rbac|admissionregistration)\./.test(group)) || (isClusterWide && resource === 'secrets');
}

/**
 * Repairs only: none deletes anything, and an error that was not recognised has none.
 * `closedNamespace` is Terminating, so no Role can be created in it.
 */
export function errorSteps(error: RootError, who: string, closedNamespace?: string): Step[] {
  const { rule } = error;
  const account = rule && accountNamed(rule.user);
  const isClosed = rule?.namespace !== undefined && rule.namespace === closedNamespace;
  if (!rule || !account || givesTooMuch(rule, isClosed || !rule.namespace)) {
    const [, fix] = WORDINGS[error.sign](error, who);
    return fix ? [step('repair', fix)] : [];
  }
  const verbs = ['list', 'watch'].includes(rule.verb) ? ['get', 'list', 'watch'] : [rule.verb];
  const { command } = missingRuleFor(account, rule, verbs, isClosed ? undefined : rule.namespace);
  const how = howToGrant(isClosed);
  return [
    step(
      'repair',
      `Let ServiceAccount ${account.namespace}/${account.name} ${rule.verb} ${rule.resource}. ${how}`,
      command,
    ),
  ];
}
