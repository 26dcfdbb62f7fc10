export * from '../explain/finalizers/patch.ts';
