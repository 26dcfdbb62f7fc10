export * from './decisions/outage.ts';
export * from './node-count.ts';
