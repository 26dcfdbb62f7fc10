export { explainGhost as diagnoseGhost } from '../../explain/report/ghost.ts';
