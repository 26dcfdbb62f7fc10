import type { RefusedWrite } from '../../evidence/admission/refusals.ts';
import type { Blocker } from '../blocker.ts';

export function diagnoseAdmission({ by }: RefusedWrite): Blocker {
  return { cause: by === 'conversion' ? 'api-unavailable' : 'admission-blocked' };
}
