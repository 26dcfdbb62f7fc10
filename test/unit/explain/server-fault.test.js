// The pod behind a Service that does not answer.
import t from 'tap';
import { merged, pod } from '#test/support/objects.js';
import { ago, core, namespace, why } from '../diagnosis/controllers.js';

const object = merged(namespace({ deletionTimestamp: ago(60) }), { spec: { finalizers: ['kubernetes'] } });
const api = {
  apiVersion: 'apiregistration.k8s.io/v1',
  kind: 'APIService',
  metadata: { name: 'v1.stats.acme.io' },
  spec: { service: { namespace: 'ops', name: 'stats' } },
  status: { conditions: [{ type: 'Available', status: 'False' }] },
};
const home = { metadata: { namespace: 'ops' } };
const service = core('Service', 'stats', { ...home, spec: { selector: { app: 'stats' } } });
const slice = core('EndpointSlice', 'stats', {
  apiVersion: 'discovery.k8s.io/v1',
  metadata: { namespace: 'ops', labels: { 'kubernetes.io/service-name': 'stats' } },
});
const server = (reason, app = 'stats') =>
  merged(pod('ops', 'stats-0'), {
    metadata: { labels: { app } },
    status: { phase: 'Running', containerStatuses: [{ name: 'app', state: { waiting: { reason } } }] },
  });

t.test('a built-in API has no server to fix, and is not to be deleted', async (t) => {
  const message = 'unable to retrieve the complete list of server APIs: stats.acme.io/v1: not found';
  const failing = merged(object, {
    status: { conditions: [{ type: 'NamespaceDeletionDiscoveryFailure', status: 'True', message }] },
  });
  const local = { ...api, spec: {}, status: { conditions: [{ type: 'Available', status: 'True' }] } };
  const { nextSteps } = await why({ object: failing, others: [local] });
  t.match(nextSteps, [{ text: 'all run the same version' }]);
  t.equal(nextSteps.length, 1);
});

t.test('the first step follows from the state and the log of its pod', async (t) => {
  const rows = [
    [server('ImagePullBackOff'), undefined, /^Correct the image or the pull Secret of pod stats-0/],
    [server('CrashLoopBackOff'), 'dial tcp 10.96.0.1:443: i/o timeout', /^Let pod stats-0 reach 10.96.0.1:443/],
    [server('CrashLoopBackOff'), 'x509: certificate has expired', /^Renew the certificate/],
    [server('CrashLoopBackOff'), 'unknown flag: --old', /^Fix the error in the log of pod stats-0/],
    [server('CrashLoopBackOff'), undefined, /^Fix the server of APIService/],
    [server('ImagePullBackOff', 'other'), undefined, /^Fix the server of APIService/],
  ];
  for (const [each, log, first] of rows)
    t.match((await why({ object, others: [api, service, slice, each], log })).nextSteps[0].text, first);
});
