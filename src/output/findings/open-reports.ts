import { KINDS, type Kind } from '../../kube/kinds.ts';
import type { PlacedFinding } from '../../rules/finding.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { truncate } from '../../util/text.ts';
import { SECOND } from '../../util/time.ts';
import { noteText } from './findings.ts';
import type { Shortfalls } from './sarif.ts';

const SOURCE = 'graceguard';
const MAX_NOTES = 2000;
/** Keeps a Report within the 256 KiB that `kubectl apply` may copy into an annotation. */
const RESULTS_PER_REPORT = 200;

type Result = { readonly result: string } & Record<string, unknown>;

function resultOf(finding: PlacedFinding): Result {
  const { rule, action, enforced, kind, namespace, name, uid, path } = finding;
  return {
    policy: rule,
    result: action === 'deny' ? 'fail' : 'warn',
    severity: enforced === 'deny' ? 'high' : 'medium',
    scored: action === 'deny',
    resources: [{ apiVersion: finding.apiVersion ?? KINDS[kind as Kind].apiVersion, kind, namespace, name, uid }],
    message: noteText(finding),
    properties: { action, enforced, path },
  };
}

function reportsFor(namespace: string, all: readonly Result[]): object[] {
  return Array.from({ length: Math.max(1, Math.ceil(all.length / RESULTS_PER_REPORT)) }, (_, part) => {
    const results = all.slice(part * RESULTS_PER_REPORT, (part + 1) * RESULTS_PER_REPORT);
    const count = (wanted: string): number => results.filter(({ result }) => result === wanted).length;
    return {
      apiVersion: 'openreports.io/v1alpha1',
      kind: namespace ? 'Report' : 'ClusterReport',
      metadata: {
        name: part === 0 ? SOURCE : `${SOURCE}-${part + 1}`,
        namespace: namespace || undefined,
        labels: { 'app.kubernetes.io/managed-by': SOURCE },
      },
      source: SOURCE,
      summary: { pass: 0, fail: count('fail'), warn: count('warn'), error: count('error'), skip: count('skip') },
      results,
    };
  });
}

/**
 * A List for `kubectl apply`. A namespace with no finding gets an empty Report, which replaces its last one.
 * Every Report says what the audit could not read, since each is read alone.
 */
export function openReportsOf(
  findings: readonly PlacedFinding[],
  scanned: Iterable<string>,
  now: number,
  { notes, failed }: Shortfalls = { notes: [], failed: false },
): object {
  const byNamespace = groupBy(findings, ({ namespace = '' }) => namespace);
  const namespaces = unique([...scanned, ...byNamespace.keys()]).sort();
  const message = truncate(notes.join('; '), MAX_NOTES);
  const gaps = notes.length > 0 ? [{ policy: 'audit-incomplete', result: failed ? 'error' : 'skip', message }] : [];
  if (namespaces.length === 0 && gaps.length > 0) namespaces.push('');
  const timestamp = { seconds: Math.floor(now / SECOND), nanos: 0 };
  const items = namespaces.flatMap((namespace) => {
    const results = [...(byNamespace.get(namespace) ?? []).map(resultOf), ...gaps];
    return reportsFor(
      namespace,
      results.map((result) => ({ source: SOURCE, category: 'Pod termination', timestamp, ...result })),
    );
  });
  return { apiVersion: 'v1', kind: 'List', items };
}
