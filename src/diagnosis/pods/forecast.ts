import { forecast } from '../../walker/forecast.ts';

export { forecast };
export type Hang = Awaited<ReturnType<typeof forecast>>[number];
