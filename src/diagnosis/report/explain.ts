export { withReport } from '../../explain/report/with-report.ts';
