export * from '../../explain/finalizers/controller.ts';
