export { stepsOfGroup } from '../explain/keep-data.ts';
