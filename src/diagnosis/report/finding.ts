export { processName } from '../../explain/report/scene.ts';
