// Rewrites the files that are derived from the source. A test fails if one of them is out of date.
import { writeFileSync } from 'node:fs';
import { DERIVED } from './derived.js';

for (const [path, make] of Object.entries(DERIVED)) writeFileSync(new URL(`../${path}`, import.meta.url), make());
