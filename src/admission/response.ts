import type { Request } from '../kube/admission/request.ts';
import { STATUS_CODES } from '../rules/custom/spec.ts';
import type { Finding } from '../rules/finding.ts';
import { groupBy } from '../util/collections.ts';
import { truncate } from '../util/text.ts';
import { auditNote } from './audit-note.ts';
import type { Judgement } from './judge.ts';
import type { PatchOperation } from './mutate.ts';
import { REVIEW_VERSION } from './review.ts';

/** Past 4096 characters in all, the API server cuts each warning to 256 and drops the later ones. */
const WARNING_LENGTH = 256;
const MAX_WARNINGS = 15;
const MAX_DENIALS = 20;

interface ReviewResponse {
  readonly uid: string;
  readonly allowed: boolean;
  readonly status?: { readonly code: number; readonly reason: string; readonly message: string };
  readonly warnings?: readonly string[];
  auditAnnotations?: Readonly<Record<string, string>>;
  readonly patchType?: 'JSONPatch';
  readonly patch?: string;
}

export interface Answer {
  readonly apiVersion: string;
  readonly kind: 'AdmissionReview';
  readonly response: ReviewResponse;
}

export function lineOf({ rule, message, fix }: Finding): string {
  return `[${rule}] ${message} ${fix}`.trimEnd();
}

const fits = (line: string): boolean => line.length <= WARNING_LENGTH;

function wrapped(prefix: string, text: string): string[] {
  const room = WARNING_LENGTH - prefix.length;
  const lines = text.match(new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S+`, 'g')) ?? [];
  return lines.map((line) => prefix + truncate(line, room));
}

/** To fit, names are dropped first. Then the fix gets its own line or is left out, since a cut command is unsafe. */
function warningsOf(finding: Finding): string[] {
  const { rule, message, shorter = [], fix } = finding;
  const [prefix, messages] = [`[${rule}] `, [message, ...shorter]];
  const whole = messages.map((each) => lineOf({ ...finding, message: each })).find(fits);
  if (whole) return [whole];
  const alone = messages.find((each) => fits(prefix + each)) ?? messages.at(-1) ?? '';
  return [...wrapped(prefix, alone), ...(fix ? [prefix + fix] : []).filter(fits)];
}

function aboutFindings({ findings, breakGlass }: Judgement, dryRun: boolean): Partial<ReviewResponse> {
  const denials = findings.filter(({ action }) => action === 'deny');
  const warned = findings.filter(({ action }) => action === 'warn');
  // Only one `operation` is offered. It is an alternative to the fixes, for a reader who has the plugin.
  // A denial that was lowered to a warning goes without, since that request has been carried out.
  const offering = [...denials, ...warned.filter(({ loweredBy }) => loweredBy.length === 0)];
  const better = offering.find(({ operation }) => operation);
  const offer = better?.action === 'warn' ? [better.operation ?? ''] : [];
  const warnings = [...warned.flatMap(warningsOf), ...offer.filter(fits)].slice(0, MAX_WARNINGS);
  const notes = [...groupBy(findings, ({ rule }) => rule)].map(([rule, group]) => [rule, auditNote(group, dryRun)]);
  const reason = denials[0]?.reason ?? 'Forbidden';
  const operation = better?.action === 'deny' && better.operation;
  const lines = [...denials.slice(0, MAX_DENIALS).map(lineOf), operation, breakGlass, denials[0]?.contact];
  const message = lines.filter(Boolean).join('\n');
  return {
    ...(denials.length > 0 && { allowed: false, status: { code: STATUS_CODES[reason], reason, message } }),
    ...(warnings.length > 0 && { warnings }),
    auditAnnotations: Object.fromEntries(notes),
  };
}

export function answer(request: Request, judgement: Judgement, patch: readonly PatchOperation[] = []): Answer {
  const response: ReviewResponse = { uid: request.uid, allowed: true };
  if (judgement.findings.length > 0) Object.assign(response, aboutFindings(judgement, request.dryRun));
  if (patch.length > 0) {
    const json = JSON.stringify(patch);
    if (judgement.settings.mode === 'audit')
      response.auditAnnotations = { ...response.auditAnnotations, 'would-patch': json };
    else Object.assign(response, { patchType: 'JSONPatch', patch: Buffer.from(json).toString('base64') });
  }
  return { apiVersion: REVIEW_VERSION, kind: 'AdmissionReview', response };
}
