// Evaluates a trigger's condition. test/integration has the API server compile it too.
import { Environment } from '@marcbachmann/cel-js';

const cel = new Environment().registerVariable('object', 'dyn').registerVariable('oldObject', 'dyn');

/** Throws on reading an absent key, which would make the API server skip the webhook. */
export function holds(expression, { object = null, oldObject = null }) {
  // Through JSON, as on the wire: a key whose value is undefined is absent.
  return cel.evaluate(expression, JSON.parse(JSON.stringify({ object, oldObject })));
}
