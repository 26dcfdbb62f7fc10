export { costOfRemoving, finalizerRowOf, foreignFinalizersOf, ownerOfFinalizer } from '../vendors/finalizers.ts';
