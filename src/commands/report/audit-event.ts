// Reads a decision back from the annotations that the webhook, or an exported policy, leaves in an audit event.
import { type AuditNote, parseAuditNote } from '../../admission/audit-note.ts';
import type { Decision } from '../../admission/decision.ts';
import { groupOf, KINDS } from '../../kube/kinds.ts';
import { MUTATING_WEBHOOK } from '../../kube/names.ts';
import { uniqueBy } from '../../util/collections.ts';
import { prune } from '../../util/prune.ts';

const USER = { username: 'string' } as const;
const EVENT = {
  stage: 'string',
  verb: 'string',
  requestURI: 'string',
  requestReceivedTimestamp: 'string',
  user: USER,
  impersonatedUser: USER,
  objectRef: { apiGroup: 'string', resource: 'string', subresource: 'string', namespace: 'string', name: 'string' },
  annotations: 'map',
} as const;

/** The API server puts the name of the webhook, or of the exported policy, before each rule's id. */
const SOURCES = String.raw`[a-z0-9.-]{1,80}\.graceguard\.dev|graceguard-[a-z0-9-]{1,80}-warn`;
const KEY = new RegExp(`^(${SOURCES})/(.+)$`);
export const AUDIT_MARK = new RegExp(`"(?:${SOURCES})\\\\*/`);

const OPERATIONS: Readonly<Record<string, string>> = { patch: 'UPDATE', deletecollection: 'DELETE' };

/** An audit event has no kind. For a resource that we do not know, its name and group stand in. */
function kindOfResource(resource: string, apiGroup: string): string {
  const known = Object.entries(KINDS).find(
    ([, type]) => type.resource === resource && groupOf(type.apiVersion) === apiGroup,
  );
  return known?.[0] ?? [resource, apiGroup].filter(Boolean).join('.');
}

/** Where a rule has several notes, a validating webhook's counts. */
function notesIn(annotations: Readonly<Record<string, string>>): (AuditNote & { source: string })[] {
  const notes = Object.entries(annotations).flatMap(([key, text]) => {
    const [, source, rule] = KEY.exec(key) ?? [];
    const note = rule && parseAuditNote(rule, text);
    return note && source ? { ...note, source, rule } : [];
  });
  const validated = notes.filter(({ source }) => source.endsWith('.dev') && source !== MUTATING_WEBHOOK);
  return uniqueBy([...validated, ...notes], ({ rule }) => rule);
}

/** Undefined for an event with no finding, and for the earlier stages of a request. */
export function decisionInAuditEvent(raw: unknown): Decision | undefined {
  const event = prune(raw, EVENT);
  const notes = event?.stage === 'ResponseComplete' ? notesIn(event.annotations ?? {}) : [];
  if (!event || notes.length === 0) return undefined;
  const { verb = '', requestURI = '', objectRef = {} } = event;
  const { apiGroup = '', resource = '', subresource, namespace, name } = objectRef;
  return {
    time: event.requestReceivedTimestamp,
    route: notes.every(({ source }) => source === MUTATING_WEBHOOK) ? 'mutate' : 'validate',
    operation: OPERATIONS[verb] ?? verb.toUpperCase(),
    resource: subresource ? `${resource}/${subresource}` : resource,
    kind: kindOfResource(resource, apiGroup),
    namespace,
    name,
    user: (event.impersonatedUser ?? event.user)?.username,
    dryRun: notes.some(({ dryRun }) => dryRun) || /[?&]dryRun=/.test(requestURI),
    allowReason: notes.find(({ allowReason }) => allowReason)?.allowReason,
    findings: notes.flatMap(({ findings }) => findings),
  };
}
