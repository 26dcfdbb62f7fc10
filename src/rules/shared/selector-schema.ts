import { NAME, section } from './options.ts';

/** The JSON Schema of a Kubernetes label selector. */
export function selector(description: string): Record<string, unknown> {
  const requirement = section(
    'One condition on a label.',
    {
      key: NAME,
      operator: { enum: ['In', 'NotIn', 'Exists', 'DoesNotExist'] },
      values: { type: 'array', items: { type: 'string' } },
    },
    { required: ['key', 'operator'] },
  );
  return section(description, {
    matchLabels: { type: 'object', additionalProperties: { type: 'string' } },
    matchExpressions: { type: 'array', items: requirement },
  });
}
