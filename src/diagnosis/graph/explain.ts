export { explain, explainEach } from '../../walker/walk.ts';
