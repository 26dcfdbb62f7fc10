import t from 'tap';
import { explainNamespace } from '#src/explain/containers/namespace.js';

const NAME = 'v1.metrics.example.com';

t.test('deleting an APIService is offered only where its server may have been uninstalled', async (t) => {
  for (const [state, offered] of Object.entries({ gone: true, down: true, unknown: true, up: false })) {
    const facts = {
      namespace: { kind: 'Namespace', metadata: { name: 'shop' } },
      discoveryError: 'stale GroupVersion discovery',
      apiNames: [NAME],
      apis: [{ name: NAME, backend: { state, service: { namespace: 'metrics', name: 'server' } } }],
    };
    const { steps } = explainNamespace({ parts: [{ reason: 'discovery' }] }, facts);
    t.equal(
      steps.some(({ command }) => command?.includes('delete apiservice')),
      offered,
      state,
    );
  }
});
