import { merged } from '#test/support/objects.js';
import { operator, WIDGETS, widget } from '../widgets.js';
import { deleting, NAMESPACE, object, passes, warns, web } from '../world.js';

export const gist = /Without the (controller|webhook), such objects hang when deleted/;

const CLUSTER = [WIDGETS, widget('ledger'), operator(), web()];
const service = object('Service', 'acme-webhook', {
  metadata: { namespace: 'acme-system' },
  spec: { ports: [{ port: 443 }] },
});
const webhook = (more = {}, operations = ['CREATE', 'UPDATE']) =>
  object('ValidatingWebhookConfiguration', 'acme', {
    webhooks: [
      {
        name: 'widgets.acme.io',
        clientConfig: { service: service.metadata },
        rules: [{ apiGroups: ['acme.io'], resources: ['widgets'], operations }],
        ...more,
      },
    ],
  });
const home = merged(NAMESPACE, { metadata: { name: 'acme-system' } });

export const cases = [
  warns('an operator whose objects remain', deleting(operator()), {
    cluster: CLUSTER,
    says: ['shop/ledger', 'widget.acme.io'],
  }),
  warns('one that the saved state lacks', deleting(operator()), { cluster: [widget('ledger')] }),
  warns('its namespace', deleting(home), { cluster: CLUSTER, says: 'deployment/acme-operator' }),
  warns('a namespace that holds both', deleting(NAMESPACE), { cluster: [WIDGETS, widget('ledger'), operator('shop')] }),
  warns("its webhook's Service", deleting(service), { cluster: [...CLUSTER, webhook()], says: 'shop/ledger' }),
  passes('an operator whose objects have no finalizer', deleting(operator()), {
    cluster: [WIDGETS, widget('gear', { finalizers: undefined }), operator()],
  }),
  passes('one of two copies of an operator', deleting(operator()), { cluster: [...CLUSTER, operator('acme-next')] }),
  passes('another operator', deleting(operator('other', 'mail-operator')), { cluster: CLUSTER }),
  passes('an application that bears the name', deleting(operator('shop', 'acme-web')), { cluster: CLUSTER }),
  passes("the objects' namespace, while the operator stays", deleting(NAMESPACE), { cluster: CLUSTER }),
  passes('--cascade=orphan', deleting(operator(), { propagationPolicy: 'Orphan' }), { cluster: CLUSTER }),
  passes('workloads that cannot be read', deleting(operator()), { cluster: CLUSTER, failing: ['Deployment'] }),
  passes('the Service of a webhook that fails open', deleting(service), {
    cluster: [...CLUSTER, webhook({ failurePolicy: 'Ignore' })],
  }),
  passes('the Service of one that sees only creations', deleting(service), {
    cluster: [...CLUSTER, webhook({}, ['CREATE'])],
  }),
  passes('any other Service', deleting(object('Service', 'web', { spec: {} })), { cluster: [...CLUSTER, webhook()] }),
];
