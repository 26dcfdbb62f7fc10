// A custom kind and its operator, for the rules about CRDs and controllers.
import { merged, workload } from '#test/support/objects.js';
import { object } from './world.js';

export const WIDGETS = object('CustomResourceDefinition', 'widgets.acme.io', {
  spec: {
    group: 'acme.io',
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgets' },
    versions: [{ name: 'v1', served: true }],
  },
});

export function widget(name, metadata = {}) {
  return merged(
    {
      apiVersion: 'acme.io/v1',
      kind: 'Widget',
      metadata: { namespace: 'shop', name, finalizers: ['acme.io/cleanup'] },
    },
    { metadata },
  );
}

export const operator = (namespace = 'acme-system', name = 'acme-operator') =>
  workload('Deployment', { namespace, name });
