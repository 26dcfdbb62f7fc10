import { isRecord, valueAt } from '../util/prune.ts';

/** Where an object of any kind is likely to keep the metadata that its pods get. */
const TEMPLATE_METADATA = ['spec.template.metadata', 'spec.jobTemplate.spec.template.metadata', 'template.metadata'];

interface Annotated {
  readonly path: string;
  readonly annotations: Readonly<Record<string, string>>;
}

export function annotationsIn(object: unknown): Annotated[] {
  return ['metadata', ...TEMPLATE_METADATA].flatMap((path) => {
    const given = valueAt(object, `${path}.annotations`);
    if (!isRecord(given)) return [];
    return { path, annotations: Object.fromEntries(Object.entries(given).map(([key, value]) => [key, String(value)])) };
  });
}
