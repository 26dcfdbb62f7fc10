// Rewrites the files that are derived from the source. A test fails if one of them is out of date.
import { writeFileSync } from 'node:fs';

/** @type {typeof import('../src/policy/schema.js')} */
const { policySchema } = await import(new URL('../dist/policy/schema.js', import.meta.url).href);

writeFileSync(
  new URL('../policies/policy.schema.json', import.meta.url),
  `${JSON.stringify(policySchema(), null, 2)}\n`,
);
