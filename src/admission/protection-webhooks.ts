// The further webhooks that deletion-protection needs, since an object of any kind can be protected. Each selects in
// the API server, so other deletes are never sent.
import type { Operation } from '../kube/admission/request.ts';
import { groupOf, kindOf } from '../kube/kinds.ts';
import { KINDS } from '../kube/schema/fields.ts';
import { NAME_LABEL } from '../kube/selector.ts';
import type { Match } from '../policy/format.ts';
import type { Policy } from '../policy/policy.ts';
import { requestKey, type WatchedRequest, watchedRequests } from '../rules/rule.ts';
import { PROTECT_LABEL } from '../rules/shared/protection.ts';
import { unique } from '../util/collections.ts';
import { unlessThrown } from '../util/errors.ts';

export const LABEL_WEBHOOK = 'protect-label.graceguard.dev';
export const POLICY_WEBHOOK = 'protect-policy.graceguard.dev';
export const OWN_NAMESPACE_WEBHOOK = 'protect-self.graceguard.dev';

/** What an entry of `protect` is matched against: `shop/ConfigMap`, or `/ClusterRole`. */
const PLACE = "(request.?namespace.orValue('') + '/' + request.kind.kind)";

function anyKind(...operations: Operation[]): object[] {
  return [{ apiGroups: ['*'], apiVersions: ['*'], operations, resources: ['*'] }];
}

/** The requests that the main webhook always gets. A second call would record each finding twice. */
function alwaysSent(watched: readonly WatchedRequest[]): string[] {
  return unique(
    watched
      .filter(({ operation, resource, when }) => operation !== 'CREATE' && !resource.includes('/') && !when)
      .map(requestKey),
  );
}

/** A pattern for `PLACE`, or none if the main webhook gets every kind of the entry. The chart builds the same. */
function placesOf({ namespaces = ['*'], kinds = ['*'] }: Match, sent: readonly string[]): string[] {
  const isSent = (kind: string): boolean => {
    const known = kindOf({ kind });
    return known !== undefined && sent.includes(`DELETE ${groupOf(KINDS[known].apiVersion)}/${KINDS[known].resource}`);
  };
  const rest = kinds.filter((kind) => !isSent(kind)).map((kind) => kind.replace(/\..*/, ''));
  return rest.length > 0 ? [`(${namespaces.join('|')})/(${rest.join('|')})`.replaceAll('*', '.*')] : [];
}

/** Whether a registered POLICY_WEBHOOK with these conditions is sent the deletes of a kind. */
export function isPlaceSent(
  conditions: readonly { expression: string }[],
  namespace: string | undefined,
  kind: string,
): boolean {
  const [, pattern] = /\.matches\('([^']*)'\)$/.exec(conditions.at(-1)?.expression ?? '') ?? [];
  return pattern !== undefined && Boolean(unlessThrown(() => new RegExp(pattern).test(`${namespace ?? ''}/${kind}`)));
}

/** What each has besides the main webhook's fields. `conditions` are those that all share. */
export function protectionWebhooks(
  policy: Policy,
  conditions: readonly object[],
  ownNamespace: string | undefined,
): object[] {
  const sent = alwaysSent(watchedRequests(policy.rules));
  const route = "request.operation + ' ' + request.resource.group + '/' + request.resource.resource";
  const shared = [...conditions, { name: 'not-sent-already', expression: `!((${route}) in ${JSON.stringify(sent)})` }];
  const keepsLabel = `object.metadata.?labels[?'${PROTECT_LABEL}'].orValue('') == 'true'`;
  const byLabel = {
    name: LABEL_WEBHOOK,
    objectSelector: { matchLabels: { [PROTECT_LABEL]: 'true' } },
    rules: anyKind('DELETE', 'UPDATE'),
    matchConditions: [
      ...shared,
      { name: 'deleted-or-unlabelled', expression: `request.operation == 'DELETE' || !(${keepsLabel})` },
    ],
  };
  const places = policy.protections.flatMap(({ entry }) => placesOf(entry.match, sent));
  const byPolicy = {
    name: POLICY_WEBHOOK,
    objectSelector: { matchExpressions: [{ key: PROTECT_LABEL, operator: 'NotIn', values: ['true'] }] },
    rules: anyKind('DELETE'),
    matchConditions: [...shared, { name: 'in-protect', expression: `${PLACE}.matches('^(${places.join('|')})$')` }],
  };
  // `kubectl delete namespace --all` would otherwise end the webhook first. No repair needs this one request.
  const ofOwnNamespace = {
    name: OWN_NAMESPACE_WEBHOOK,
    namespaceSelector: { matchLabels: { [NAME_LABEL]: ownNamespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['namespaces'] }],
    matchConditions: conditions,
  };
  return [
    byLabel,
    ...(places.length > 0 ? [byPolicy] : []),
    ...(ownNamespace && policy.protections.length > 0 ? [ofOwnNamespace] : []),
  ];
}
