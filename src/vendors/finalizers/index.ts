import { CLOUDS } from './clouds.ts';
import { CLUSTERS } from './clusters.ts';
import { DATABASES } from './databases.ts';
import { DELIVERY } from './delivery.ts';
import { KUBERNETES } from './kubernetes.ts';
import { MONITORING } from './monitoring.ts';
import { NETWORKING } from './networking.ts';
import type { Row } from './row.ts';
import { SECURITY } from './security.ts';
import { STORAGE } from './storage.ts';
import { STREAMING } from './streaming.ts';
import { WORKLOADS } from './workloads.ts';

/** The first match wins. */
export const ROWS: readonly Row[] = [
  ...KUBERNETES,
  ...CLOUDS,
  ...NETWORKING,
  ...CLUSTERS,
  ...DELIVERY,
  ...DATABASES,
  ...STREAMING,
  ...STORAGE,
  ...WORKLOADS,
  ...SECURITY,
  ...MONITORING,
];
