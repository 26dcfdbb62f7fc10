// Plants credentials in the text fields that graceguard reads. The fields come from their shapes, so a new one is
// planted with no change here.

import { KINDS, kindOf } from '#src/kube/kinds.js';
import { CUSTOM, METADATA } from '#src/kube/schema/fields.js';

/** Kubernetes validates these, and a command must show them as they are. */
const NAME_FIELD = /^(name|namespace|uid|resourceVersion|finalizers?|\w+Name)$/;

export function shapeOf(object) {
  return { metadata: METADATA, ...(KINDS[kindOf(object)]?.shape ?? CUSTOM) };
}

/**
 * A copy of `value` with a credential added to each text field for which `chooses(field)` is true. With `grows`,
 * missing mappings and lists are made too.
 */
export function planted(value, shape, options, field = '') {
  const { credential, chooses = () => true, grows = false } = options;
  const text = (old) => (chooses(field) && !NAME_FIELD.test(field) ? `${old ?? 'text'} ${credential()}` : old);
  if (shape === 'string' || shape === 'secret') return text(value);
  if (value === undefined && !grows) return undefined;
  if (shape === 'map')
    return Object.fromEntries(Object.entries(value ?? { a: 'text' }).map(([key, old]) => [key, text(old)]));
  if (typeof shape === 'string' || value === null) return value;
  if (Array.isArray(shape)) return (value ?? [undefined]).map((item) => planted(item, shape[0], options, field));
  const fields = Object.entries(shape).map(([key, inner]) => [key, planted(value?.[key], inner, options, key)]);
  return { ...value, ...Object.fromEntries(fields) };
}
