// The deletes of a teardown that admission would deny. Found out halfway, that would leave half an application.
import { isExcused } from '../../admission/excused.ts';
import { judge } from '../../admission/judge.ts';
import { lineOf } from '../../admission/response.ts';
import { A_PERSON, removalOf } from '../../admission/simulated.ts';
import { currentUser } from '../../cluster/client/inspection.ts';
import { pathOf } from '../../cluster/client/paths.ts';
import type { User } from '../../kube/admission/request.ts';
import { describeObject, isTerminating, type KubeObject, nameOf, whole } from '../../kube/kinds.ts';
import { CONFIGURATION_NAME } from '../../kube/names.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { policySubjectOf, resolveIn } from '../../policy/resolve.ts';
import { deletionProtection } from '../../rules/deletion-protection.ts';
import { RULES } from '../../rules/index.ts';
import { COUNTED_KINDS, isCounted, massDeletion } from '../../rules/mass-deletion.ts';
import { groupBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { messageOf, UserError } from '../../util/errors.ts';
import { sanitize } from '../../util/text.ts';
import { certain } from '../operation/plan.ts';
import type { Teardown } from './teardown.ts';

/** The webhook counts each delete of a teardown, although it counts `kubectl delete namespace` as one. */
async function byLimit(roots: readonly KubeObject[], { policy, view }: Teardown, user: User): Promise<Refusal[]> {
  const limited = await flatMapAsync(roots.filter(isCounted), async (object) => {
    const { kind, metadata } = object;
    const subject = policySubjectOf({ kind, namespace: metadata.namespace, name: nameOf(object), user }, metadata);
    const { settings } = await resolveIn(policy, subject, view);
    const { action, options } = settings.rule(massDeletion);
    const isDenied = action === 'deny' && settings.mode === 'enforce';
    return isDenied && !isExcused(metadata, massDeletion.id, settings.breakGlass, view.now())
      ? [{ ...options, settings }]
      : [];
  });
  return [...groupBy(limited, ({ max, per }) => `${max} ${per}`).values()].flatMap((alike) => {
    const [{ max, per, settings }] = alike as [(typeof alike)[number]];
    const sentences = [
      `This deletes ${alike.length} ${COUNTED_KINDS}, and the policy allows ${max} in ${per}.`,
      'Tear down a part at a time, or raise the max of mass-deletion.',
    ];
    return alike.length > max ? { code: 'mass-deletion', text: sentences.join(' '), contact: settings.contact } : [];
  });
}

async function byCustomRules(root: KubeObject, { policy, view, typeOf }: Teardown, user: User): Promise<Refusal[]> {
  const type = typeOf(root);
  const custom = policy
    .rulesFor(removalOf(type, root, user))
    .filter((rule) => rule.custom)
    .map(({ id }) => id);
  if (custom.length === 0) return [];
  const object = certain(await view.get(whole(type), nameOf(root), root.metadata.namespace), describeObject(root));
  if (!object) return [];
  const onRuleError = (rule: string, error: unknown): void => {
    throw new UserError(`${rule} could not check ${describeObject(root)}: ${messageOf(error)}`);
  };
  const { findings, breakGlass = [] } = await judge(removalOf(type, object, user), { policy, view, onRuleError });
  return findings
    .filter(({ rule, action }) => action === 'deny' && custom.includes(rule))
    .map((finding) => ({
      code: 'denied',
      text: [lineOf(finding), breakGlass].flat().join(' '),
      contact: finding.contact,
    }));
}

/**
 * The webhook's policy may protect more than the one that this command was given, or have other custom rules. A dry run
 * asks it. What the other built-in rules deny now, such as a StatefulSet with replicas, the earlier steps clear up.
 */
async function byWebhook(root: KubeObject, { api, typeOf }: Teardown): Promise<Refusal[]> {
  const path = pathOf(typeOf(root), root.metadata.namespace, nameOf(root));
  const answer = await api.dryRunDelete(path, { propagationPolicy: 'Background' }).then(() => '', messageOf);
  const [, denial = ''] = /graceguard\.dev" denied the request: (.*)/s.exec(answer) ?? [];
  const lines = denial.split('\n').map((text) => ({ text, rule: /^\[([^\]\s]+)\] /.exec(text)?.[1] }));
  const stands = (rule: string | undefined): boolean =>
    rule === deletionProtection.id || (rule !== undefined && !RULES.some(({ id }) => id === rule));
  const rules = lines.map(({ rule }) => rule).filter(stands);
  if (rules.length === 0) return [];
  const text = lines.flatMap(({ text, rule }) => (rule === undefined || stands(rule) ? text : [])).join(' ');
  const code = rules.includes(deletionProtection.id) ? 'protected' : 'denied';
  return [{ code, text: `The webhook would deny a delete: ${sanitize(text)}` }];
}

/** `roots` are the objects that the teardown deletes by name. */
export async function admissionRefusals(roots: readonly KubeObject[], teardown: Teardown): Promise<Refusal[]> {
  const { api, policy, registrations } = teardown;
  const live = roots.filter((root) => !isTerminating(root));
  const mayHaveWebhook =
    registrations.unread.length > 0 || registrations.all.some(({ object }) => nameOf(object) === CONFIGURATION_NAME);
  const dependsOnUser = policy.customRules.length > 0 || policy.file.overrides;
  const user = (dependsOnUser && (await currentUser(api))) || A_PERSON;
  const refusals = await flatMapAsync(live, async (root) => {
    const own = await byCustomRules(root, teardown, user);
    const asked = mayHaveWebhook ? await byWebhook(root, teardown) : [];
    // With the webhook's own policy, both would name the same custom rule.
    return [...asked.filter(({ code }) => code === 'protected' || own.length === 0), ...own];
  });
  return [...refusals, ...(await byLimit(live, teardown, user))];
}
