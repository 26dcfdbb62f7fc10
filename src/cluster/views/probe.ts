import { admissionNamedIn, isDryRunUnsupported, REFUSED_BY_GRACEGUARD } from '../../kube/admission/admission-errors.ts';
import { guessType, isKind, type KubeObject, kindOf, nameOf, type ResourceType } from '../../kube/kinds.ts';
import { MUTATING_WEBHOOK, VALIDATING_WEBHOOK } from '../../kube/names.ts';
import { ABSENT, type AdmissionRefusal, failed, found, type Lookup } from '../../kube/view.ts';
import { messageOf } from '../../util/errors.ts';
import { type Api, statusOf } from '../client/api.ts';
import { pathOf, rootOf } from '../client/paths.ts';
import { failureOf } from './live.ts';

type Step = AdmissionRefusal['step'];

function refusalIn(step: Step, error: unknown): AdmissionRefusal | undefined {
  const message = messageOf(error);
  const named = admissionNamedIn(message);
  if (named) return { step, ...named, message };
  if (step === 'eviction' && /disruption ?budget/i.test(message))
    return { step, by: 'budget', name: 'a budget', message };
  // We sent nothing that could be invalid, so something changed the object on its way, or it was invalid already.
  return step === 'finalizer' && statusOf(error) === 422
    ? { step, by: 'invalid', name: 'validation', message }
    : undefined;
}

/** Only discovery knows the plural of a custom kind. */
async function typeOf(api: Api, object: KubeObject): Promise<ResourceType> {
  const guess = guessType(object);
  if (kindOf(object)) return guess;
  type Served = { resources?: { name: string; kind: string; namespaced: boolean }[] };
  const { resources } = await api.send<Served>({ path: rootOf(guess.apiVersion) });
  const served = resources?.find(({ name, kind }) => kind === object.kind && !name.includes('/'));
  return served ? { ...guess, resource: served.name, namespaced: served.namespaced } : guess;
}

async function dryRun(api: Api, object: KubeObject, step: Step): Promise<unknown> {
  const { namespace, name, uid } = object.metadata;
  const path = pathOf(await typeOf(api, object), namespace, nameOf(object));
  if (step === 'delete') return api.dryRunDelete(path, { gracePeriodSeconds: 0, preconditions: { uid } });
  const query = { dryRun: 'All' };
  if (step === 'finalizer')
    return api.send({ method: 'PATCH', path, query, body: { metadata: { uid, finalizers: null } } });
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: { dryRun: ['All'] },
  };
  return api.send({ method: 'POST', path: `${path}/eviction`, query, body });
}

/** Dry-runs the write that would end an object: finalizer removal, a pod's final delete, or its eviction. */
export async function probeAdmission(
  api: Api,
  object: KubeObject,
  asked?: 'eviction',
): Promise<Lookup<AdmissionRefusal>> {
  const { finalizers = [], deletionGracePeriodSeconds } = object.metadata;
  const awaitsKubelet = isKind(object, 'Pod') && !(finalizers.length > 0 && deletionGracePeriodSeconds === 0);
  const step = asked ?? (awaitsKubelet ? 'delete' : 'finalizer');
  try {
    await dryRun(api, object, step);
    return ABSENT;
  } catch (error) {
    const refusal = refusalIn(step, error);
    if (!refusal) return failureOf(error);
    // Our webhooks never deny the kubelet or a controller, so their denial of this caller blocks nothing.
    if ([VALIDATING_WEBHOOK, MUTATING_WEBHOOK].includes(refusal.name)) return failed(REFUSED_BY_GRACEGUARD);
    return isDryRunUnsupported(refusal.message) ? failed(refusal.message) : found(refusal);
  }
}
