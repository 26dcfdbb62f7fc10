import { API_VERSION, type Override } from '../../policy/format.ts';
import { unique } from '../../util/collections.ts';
import { listNames, plural, sanitize } from '../../util/text.ts';
import type { Denials } from './overrides.ts';
import { type Report, totalOf } from './report.ts';

type Row = readonly (string | number)[];

interface Table {
  readonly title: string;
  readonly head: Row;
  readonly rows: readonly Row[];
}

const NO_NAMESPACE = '(cluster)';
const PASTE = 'Keep the ones that you want, edit each reason, and append them to the policy file.';

export function withheldLines({ unsafeToAllow }: Report): string[] {
  if (unsafeToAllow.length === 0) return [];
  const rules = unique(unsafeToAllow.map(({ rule }) => rule)).join(', ');
  return [
    `No override is suggested for ${plural(totalOf(unsafeToAllow), 'denial')} by ${rules}.`,
    'Such a request can start a second copy of a pod, or lose data.',
    'Fix the tool that sends it, or set the graceguard.dev/allow annotation each time.',
  ];
}

/** What was read, and what it cannot show. */
function sourceLines({ lines, decisions, first, last, since, historyFrom }: Report['summary']): (string | false)[] {
  const source = `${historyFrom ? "the webhook's history" : plural(lines, 'line')}${since ? ` since ${since}` : ''}`;
  const start = historyFrom !== null && historyFrom > (since ?? '') && `The history starts at ${historyFrom}.`;
  if (decisions > 0)
    return [`Read ${plural(decisions, 'decision')} in ${source}${first ? `, from ${first} to ${last}` : ''}.`, start];
  if (historyFrom) return [`No decision in ${source}. To check that the webhook is called, run doctor.`, start];
  return [
    `No decision in ${source}. The webhook logs each request with a finding, at level info.`,
    'With a label selector, kubectl logs gives only the last 10 lines unless it is given --tail=-1.',
    'An audit log needs the level Metadata or higher for writes.',
  ];
}

function summaryOf(report: Report): string[] {
  const { damaged, decisions, dryRuns, denied, alreadyDenied, warned, breakGlass, withoutDetail } = report.summary;
  const onlyWarned = warned > 0 ? `, and only warned about ${warned}` : '';
  const wasEnforced = denied > 0 && alreadyDenied === denied;
  const verb = wasEnforced ? 'graceguard denied' : 'Enforcing would have denied';
  return [
    ...sourceLines(report.summary),
    decisions > 0 && `${verb} ${denied > 0 ? plural(denied, 'request') : 'nothing'}${onlyWarned}.`,
    alreadyDenied > 0 && !wasEnforced && `Already denied in enforce mode: ${alreadyDenied}.`,
    breakGlass > 0 && `Break glass was used ${plural(breakGlass, 'time')}.`,
    withoutDetail > 0 && `Counted, but not listed because the history was full: ${plural(withoutDetail, 'request')}.`,
    dryRuns > 0 && `Left out: ${plural(dryRuns, 'dry run')}.`,
    damaged > 0 && `Left out: ${plural(damaged, 'decision')} truncated or damaged.`,
    ...withheldLines(report),
  ].filter((line) => line !== false);
}

function breakGlassTables({ breakGlass }: Report): Table[] {
  const rows = breakGlass.map(({ last, requests, user, rules, operation, kind, namespace, name, reason }) => [
    last ?? '',
    requests,
    user,
    rules.join(', '),
    `${operation} ${kind} ${kind === 'Namespace' ? name : [namespace, name].filter(Boolean).join('/')}`,
    reason ?? '(none given)',
  ]);
  const head = ['Last used', 'Uses', 'User', 'Rules', 'Request', 'Reason'];
  return rows.length > 0 ? [{ title: 'Break glass', head, rows }] : [];
}

function denialTables({ byRule, byNamespace, byUser, denials }: Report): Table[] {
  if (denials.length === 0) return [];
  const shares = (name: string, key: 'rule' | 'namespace' | 'user', rows: readonly Partial<Denials>[]): Table => ({
    title: `By ${key}`,
    head: ['Denials', name],
    rows: rows.map((row) => [row.requests ?? 0, row[key] ?? NO_NAMESPACE]),
  });
  const details = denials.map(({ requests, rule, namespace, user, kind, names }) => [
    requests,
    rule,
    namespace ?? NO_NAMESPACE,
    user,
    `${kind} ${names ? listNames(names) : '(many)'}`,
  ]);
  return [
    shares('Rule', 'rule', byRule),
    shares('Namespace', 'namespace', byNamespace),
    shares('User', 'user', byUser),
    { title: 'In detail', head: ['Denials', 'Rule', 'Namespace', 'User', 'Objects'], rows: details },
  ];
}

function tablesOf(report: Report): Table[] {
  return [...denialTables(report), ...breakGlassTables(report)];
}

/** Flow YAML in plain ASCII. Anything that YAML 1.1 could read as other than text is quoted. */
function flow(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(flow).join(', ')}]`;
  if (typeof value === 'number') return String(value);
  if (typeof value !== 'string') {
    const members = Object.entries(value as object).map(([key, item]) => `${key}: ${flow(item)}`);
    return `{${members.join(', ')}}`;
  }
  if (/^[a-z][a-z0-9-]*$/i.test(value) && !/^(y|n|yes|no|on|off|true|false|null|e-?\d+)$/i.test(value)) return value;
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function overrideLines(override: Override): string[] {
  return Object.entries(override).map(([key, value], index) => `  ${index === 0 ? '-' : ' '} ${key}: ${flow(value)}`);
}

/** A document of its own, so that it can follow a policy that has overrides already. Those of both then add up. */
export function overridesYaml({ overrides }: Report): string {
  if (overrides.length === 0) return '';
  const head = ['---', `apiVersion: ${API_VERSION}`, 'kind: Policy', 'overrides:'];
  return `${[...head, ...overrides.flatMap(overrideLines)].join('\n')}\n`;
}

function aligned({ title, head, rows }: Table): string {
  const cells = [head.map((name) => String(name).toUpperCase()), ...rows.map((row) => row.map(String).map(sanitize))];
  const widths = head.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const lines = cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  '));
  return [title, ...lines.map((line) => `  ${line.trimEnd()}`)].join('\n');
}

export function reportText(report: Report): string {
  const overrides = overridesYaml(report).trimEnd();
  const paste = overrides ? [`# These overrides turn denials into warnings.\n# ${PASTE}\n${overrides}`] : [];
  return `${[summaryOf(report).join('\n'), ...tablesOf(report).map(aligned), ...paste].join('\n\n')}\n`;
}

function markdownTable({ title, head, rows }: Table): string {
  const cell = (value: string | number): string => sanitize(String(value)).replace(/[\\`*_[\]<>|~&]/g, '\\$&');
  const lines = [head, head.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`);
  return `## ${title}\n\n${lines.join('\n')}`;
}

export function reportMarkdown(report: Report): string {
  const overrides = overridesYaml(report);
  const paste = `## Overrides\n\nThese turn denials into warnings. ${PASTE}\n\n\`\`\`yaml\n${overrides}\`\`\``;
  const parts = [summaryOf(report).join(' '), ...tablesOf(report).map(markdownTable), ...(overrides ? [paste] : [])];
  return `# What enforcing would have denied\n\n${parts.join('\n\n')}\n`;
}
