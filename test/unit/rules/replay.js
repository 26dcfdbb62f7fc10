// Makes a rule's case happen on a real API server, as a dry run.
import { merged, podSpec } from '#test/support/objects.js';

const NAMES_OF_ACTIONS = {
  deny: (answer) => (answer.status === 403 ? [answer.body.message] : []),
  warn: (answer) => answer.warnings,
};

/** A case has only what its rule reads. This adds what the API server insists on. */
function valid(given) {
  const { deletionTimestamp: _time, deletionGracePeriodSeconds: _grace, uid: _uid, ...metadata } = given.metadata;
  const object = JSON.parse(JSON.stringify({ ...given, metadata }));
  const labels = { app: metadata.name };
  const template = { metadata: { labels }, spec: podSpec() };
  const job = { template: { spec: { restartPolicy: 'Never' } } };
  const bases = {
    Job: job,
    CronJob: { schedule: '0 0 * * *', jobTemplate: { spec: job } },
    ReplicationController: { template },
  };
  const base = /Set$|^Deployment$/.test(object.kind)
    ? { selector: { matchLabels: labels }, template }
    : bases[object.kind];
  for (const each of object.spec?.volumeClaimTemplates ?? [])
    each.spec ??= { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return base ? merged({ spec: base }, object) : object;
}

/** The control plane is never judged, so it can make any object that a case starts from. */
async function arrange(stagehand, oldObject) {
  const held = oldObject.metadata.deletionTimestamp &&
    !oldObject.metadata.finalizers && { metadata: { finalizers: ['example.com/hold'] } };
  const object = await stagehand.create(merged(valid(oldObject), held || {}));
  if (oldObject.status) await stagehand.setStatus(object, oldObject.status);
  if (oldObject.metadata.deletionTimestamp) await stagehand.delete(object);
  return stagehand.must('GET', stagehand.path(object));
}

function send(client, { operation, object, oldObject, options, subResource, name }, stored) {
  const collection = client.path({
    ...(object ?? oldObject),
    metadata: { namespace: (object ?? oldObject).metadata.namespace },
  });
  if (operation === 'CREATE') return client.call('POST', `${collection}?dryRun=All`, valid(object));
  if (operation === 'DELETE')
    return client.call('DELETE', name ? client.path(stored) : collection, { ...options, dryRun: ['All'] });
  if (subResource) return client.call('PUT', `${client.path(stored)}/${subResource}?dryRun=All`, object);
  const { uid, resourceVersion, deletionTimestamp, deletionGracePeriodSeconds } = stored.metadata;
  return client.call(
    'PUT',
    `${client.path(stored)}?dryRun=All`,
    merged(valid(object), { metadata: { uid, resourceVersion, deletionTimestamp, deletionGracePeriodSeconds } }),
  );
}

/** `deny`, `warn`, `pass`, or `invalid` for a request that the API server itself refuses. */
export async function replay(lab, ruleId, { request, user = 'alice', groups = [] }) {
  const stagehand = lab.client('controllers');
  const stored = request.oldObject && (await arrange(stagehand, request.oldObject));
  const answer = await send(lab.client('admin').as(user, ['system:masters', ...groups]), request, stored);
  if (stored) {
    await stagehand.patch(stored, { metadata: { finalizers: null } });
    await stagehand.call('DELETE', stagehand.path(stored), { gracePeriodSeconds: 0, propagationPolicy: 'Background' });
  }
  const [action] =
    Object.entries(NAMES_OF_ACTIONS).find(([, textsOf]) =>
      textsOf(answer).some((text) => text.includes(`[${ruleId}]`)),
    ) ?? [];
  return action ?? (answer.status < 300 || answer.status === 403 ? 'pass' : 'invalid');
}
