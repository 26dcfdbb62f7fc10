export * from '../explain/delete-steps.ts';
