import { findingJson } from '../../output/findings/findings.ts';
import { jsonText } from '../../output/json.ts';
import { groupBy } from '../../util/collections.ts';
import { plural, sanitize } from '../../util/text.ts';
import type { CaseResult, TestRun } from './run.ts';

export function failedIn(cases: readonly CaseResult[]): number {
  return cases.filter(({ passed }) => !passed).length;
}

function unexercisedLines({ unexercised }: TestRun): string[] {
  return [...groupBy(unexercised, ({ policy }) => policy)].map(
    ([policy, rules]) =>
      `No case exercises these custom rules of ${policy}: ${rules.map(({ rule }) => rule).join(', ')}.`,
  );
}

function text(run: TestRun): string {
  const { cases, errors } = run;
  const results = cases.flatMap(({ passed, file, line, name, failures }) => [
    `${passed ? 'ok  ' : 'FAIL'} ${sanitize(`${file}:${line}: ${name}`)}`,
    ...failures.map((failure) => `       ${sanitize(failure)}`),
  ]);
  const failed = failedIn(cases);
  const incomplete = errors.length > 0 ? ` The run is incomplete: ${plural(errors.length, 'error')}.` : '';
  const total = `${plural(cases.length, 'case')}: ${cases.length - failed} passed, ${failed} failed.${incomplete}`;
  return `${[...results, ...unexercisedLines(run).map(sanitize), total].join('\n')}\n`;
}

function json({ cases, unexercised, errors }: TestRun): string {
  const failed = failedIn(cases);
  return jsonText({
    cases: cases.map((result) => ({ ...result, findings: result.findings.map(findingJson) })),
    unexercised,
    errors,
    summary: { cases: cases.length, passed: cases.length - failed, failed },
  });
}

/** XML cannot hold a control character, half a surrogate pair, U+FFFE or U+FFFF, not even escaped. */
function escaped(value: string | number): string {
  return sanitize(String(value))
    .replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** The lines of an element. `content` is lines of XML. */
function element(tag: string, attributes: Record<string, string | number>, content: readonly string[] = []): string[] {
  const open = [tag, ...Object.entries(attributes).map(([key, value]) => `${key}="${escaped(value)}"`)].join(' ');
  return content.length === 0 ? [`<${open}/>`] : [`<${open}>`, ...content.map((line) => `  ${line}`), `</${tag}>`];
}

/** A suite for each file. Errors and unexercised rules are cases too, since CI shows nothing else. */
function junit({ cases, unexercised, errors }: TestRun): string {
  const suites = [...groupBy(cases, ({ file }) => file)].flatMap(([name, own]) => {
    const content = own.flatMap(({ passed, file, line, name, failures }) => {
      const failure = passed ? [] : element('failure', { message: failures[0] ?? '' }, failures.map(escaped));
      return element('testcase', { name, classname: file, file, line }, failure);
    });
    return element('testsuite', { name, tests: own.length, failures: failedIn(own), errors: 0 }, content);
  });
  const others = [
    ...errors.flatMap((message) =>
      element('testcase', { name: message, classname: 'errors' }, element('error', { message })),
    ),
    ...unexercised.flatMap(({ policy, rule }) =>
      element(
        'testcase',
        { name: rule, classname: policy },
        element('skipped', { message: 'No case exercises this custom rule.' }),
      ),
    ),
  ];
  const notRun = {
    tests: errors.length + unexercised.length,
    failures: 0,
    errors: errors.length,
    skipped: unexercised.length,
  };
  const rest = others.length > 0 ? element('testsuite', { name: 'not run', ...notRun }, others) : [];
  const totals = { name: 'graceguard', ...notRun, tests: cases.length + notRun.tests, failures: failedIn(cases) };
  return `<?xml version="1.0" encoding="UTF-8"?>\n${element('testsuites', totals, [...suites, ...rest]).join('\n')}\n`;
}

export const TEST_FORMATS = { text, json, junit };
