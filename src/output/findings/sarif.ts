import { isAbsolute, relative, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { STDIN } from '../../files/text.ts';
import { targetOf } from '../../kube/admission/request.ts';
import type { Action, PlacedFinding } from '../../rules/finding.ts';
import type { Rule } from '../../rules/rule.ts';
import { unique } from '../../util/collections.ts';
import { noteText } from './findings.ts';

const SCHEMA = 'https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json';
const LEVELS: Readonly<Record<Action, string>> = { deny: 'error', warn: 'warning', audit: 'note', off: 'none' };

/** What could not be read or checked. */
export interface Shortfalls {
  readonly notes: readonly string[];
  readonly failed: boolean;
}

type SarifRun = Shortfalls & { readonly version: string; readonly rules: readonly Rule[] };

/** The path from the working folder, with forward slashes, as code hosts need it. Undefined for a file outside it. */
export function workspacePath(file: string): string | undefined {
  const path = relative(process.cwd(), file);
  return isAbsolute(path) || path.split(sep)[0] === '..' ? undefined : path.split(sep).join('/');
}

function uriOf(file: string): string {
  if (file === STDIN) return 'stdin';
  return workspacePath(file)?.split('/').map(encodeURIComponent).join('/') ?? pathToFileURL(file).href;
}

function locationOf(finding: PlacedFinding): object {
  const { kind, name, file, line } = finding;
  const fullyQualifiedName = `${kind}/${targetOf(finding)}`;
  return {
    // GitHub refuses a result that has no artifact, so an object in a cluster is named as one.
    physicalLocation: {
      artifactLocation: { uri: file ? uriOf(file) : fullyQualifiedName.split('/').map(encodeURIComponent).join('/') },
      ...(line && { region: { startLine: line } }),
    },
    logicalLocations: [{ name, fullyQualifiedName, kind: 'resource' }],
  };
}

/** GitHub requires all three texts. Only audit's finding of a stuck object has no rule. */
function descriptorOf(id: string, rules: readonly Rule[]): object {
  const rule = rules.find((each) => each.id === id);
  const summary = rule?.summary ?? 'An object is stuck in Terminating.';
  const detail = rule ? `In enforce mode, the default is to ${rule.action}.` : 'Its deletion should have finished.';
  const page = rule?.custom ? 'its entry in customRules' : `docs/rules/${id}.md`;
  const help = rule
    ? `Each result ends with its fix. To allow it instead, add an override to the policy. See ${page}.`
    : 'Each result ends with a graceguard why command. Run it to see the cause and the fix.';
  return {
    id,
    shortDescription: { text: summary },
    fullDescription: { text: `${summary} ${detail}` },
    help: { text: help },
  };
}

export function sarifOf(findings: readonly PlacedFinding[], { version, rules, notes, failed }: SarifRun): object {
  const ids = unique(findings.map(({ rule }) => rule));
  const results = findings.map((finding) => ({
    ruleId: finding.rule,
    ruleIndex: ids.indexOf(finding.rule),
    level: LEVELS[finding.action],
    message: { text: noteText(finding) },
    locations: [locationOf(finding)],
    properties: { action: finding.action, enforced: finding.enforced, path: finding.path },
  }));
  const toolExecutionNotifications = notes.map((text) => ({ level: failed ? 'error' : 'warning', message: { text } }));
  const run = {
    tool: { driver: { name: 'graceguard', version, rules: ids.map((id) => descriptorOf(id, rules)) } },
    invocations: [{ executionSuccessful: !failed, toolExecutionNotifications }],
    results,
  };
  return { $schema: SCHEMA, version: '2.1.0', runs: [run] };
}
