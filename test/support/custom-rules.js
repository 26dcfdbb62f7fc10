/** A resource rule. `resource` is as in `pods` or `kafkas.kafka.strimzi.io`. */
export function on(operations, resource, more = {}) {
  const [plural, ...group] = resource.split('.');
  return {
    apiGroups: [group.join('.')],
    apiVersions: ['*'],
    operations: [operations].flat(),
    resources: [plural],
    ...more,
  };
}

export const EVERYTHING = { apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*/*'] };

/** A custom rule that denies. A validation may be just its expression, and `match` adds to its constraints. */
export function customRule(id, resourceRules, validations, { match, ...more } = {}) {
  return {
    id,
    action: 'deny',
    matchConstraints: { resourceRules: [resourceRules].flat(), ...match },
    validations: [validations].flat().map((each) => (typeof each === 'string' ? { expression: each } : each)),
    ...more,
  };
}

const HUNDRED = JSON.stringify(Array.from({ length: 100 }, (_, n) => n));

/** It would take a hundred million steps. */
export const ENDLESS = `${HUNDRED}.all(a, ${HUNDRED}.all(b, ${HUNDRED}.all(c, ${HUNDRED}.all(d, a + b + c + d >= 0))))`;

export const KAFKA_HAS_TOPICS = customRule(
  'kafka-has-topics',
  on('DELETE', 'kafkas.kafka.strimzi.io'),
  {
    expression: 'size(variables.own) == 0',
    messageExpression: "'It still has ' + string(size(variables.own)) + ' topics.'",
  },
  {
    lookups: { topics: { apiVersion: 'kafka.strimzi.io/v1', kind: 'KafkaTopic' } },
    variables: [{ name: 'own', expression: 'lookups.topics.filter(t, t.spec.cluster == oldObject.metadata.name)' }],
  },
);
