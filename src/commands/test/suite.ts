// Finds the documents of kind PolicyTest in files and folders, and checks their form.
import { dirname, isAbsolute, join, normalize } from 'node:path';
import { dotted, type Path, type SourceDocument } from '../../files/document.ts';
import { parseDocuments } from '../../files/parse.ts';
import { type Source, sourcesIn } from '../../files/sources.ts';
import { labelOf } from '../../files/text.ts';
import { API_VERSION } from '../../policy/format.ts';
import { problemsBy } from '../../policy/validate.ts';
import { UserError } from '../../util/errors.ts';
import { isRecord } from '../../util/prune.ts';

const KIND = 'PolicyTest';
const OPERATIONS = ['CREATE', 'UPDATE', 'DELETE'] as const;

/** A path, or the object itself. */
export type Given = string | Record<string, unknown>;

export interface Case {
  readonly name: string;
  readonly operation: (typeof OPERATIONS)[number];
  readonly object: Given;
  readonly oldObject?: Given;
  readonly force?: boolean;
  readonly state?: readonly Given[];
  readonly user?: string;
  readonly groups?: readonly string[];
  readonly now?: string;
  readonly expect: Readonly<Record<string, string>>;
}

export interface Suite extends Pick<SourceDocument, 'lineOf'> {
  readonly file: string;
  readonly policy: string;
  readonly cases: readonly Case[];
}

const TEXT = { type: 'string', minLength: 1 };
/** `objectsAt` says what is wrong with one of these. */
const GIVEN = {};

function section(required: readonly string[], properties: object): object {
  return { type: 'object', additionalProperties: false, required, properties };
}

const CASE = section(['name', 'operation', 'object', 'expect'], {
  name: TEXT,
  operation: { enum: OPERATIONS },
  object: GIVEN,
  oldObject: GIVEN,
  force: { type: 'boolean' },
  state: { type: 'array', items: GIVEN },
  user: TEXT,
  groups: { type: 'array', items: TEXT },
  now: TEXT,
  expect: { type: 'object', additionalProperties: { enum: ['deny', 'warn', 'audit'] } },
});

const problemsIn = problemsBy(() =>
  section(['apiVersion', 'kind', 'policy', 'cases'], {
    apiVersion: { enum: [API_VERSION] },
    kind: { enum: [KIND] },
    metadata: { type: 'object' },
    policy: TEXT,
    cases: { type: 'array', minItems: 1, items: CASE },
  }),
);

export function mistakeAt({ file, lineOf }: Pick<Suite, 'file' | 'lineOf'>, path: Path, problem: string): UserError {
  return new UserError(`${labelOf(file)}:${lineOf(path)}: ${dotted(path) || 'the test'}: ${problem}`);
}

/** A test's paths are relative to its file. */
export function pathFrom({ file }: Suite, path: string): string {
  return isAbsolute(path) ? path : join(dirname(file), path);
}

/** A test with a misspelt kind or apiVersion is an error. If it were skipped, CI would pass without it. */
function isMeantAsTest({ apiVersion, kind, cases }: Record<string, unknown>): boolean {
  return /^policy.?tests?$/i.test(String(kind)) || (apiVersion === API_VERSION && cases !== undefined);
}

async function suitesIn({ file, read }: Source, isNamed: boolean): Promise<Suite[]> {
  const text = await read();
  // A folder may also hold files that are not YAML yet, such as a chart's templates.
  if (!isNamed && !/policy.?test/i.test(text) && !(text.includes(API_VERSION) && /\bcases\b/.test(text))) return [];
  return [...parseDocuments(text, labelOf(file), { strict: true })].flatMap((document) => {
    const { value } = document;
    if (!isRecord(value) || !isMeantAsTest(value)) return [];
    const place = { file, lineOf: (path: Path) => document.lineOf(path) };
    const mistakes = problemsIn(value).map(({ path, text }) => mistakeAt(place, path, text).message);
    if (mistakes.length > 0) throw new UserError(mistakes.join('\n'));
    return { ...(value as unknown as Suite), ...place };
  });
}

/** A file that cannot be read goes to `onError`, and does not stop the others. */
export async function readSuites(paths: readonly string[], onError: (error: unknown) => void): Promise<Suite[]> {
  const suites: Suite[] = [];
  const seen = new Set<string>();
  const readPath = async (path: string): Promise<void> => {
    for await (const source of sourcesIn(path)) {
      if (seen.has(normalize(source.file))) continue;
      seen.add(normalize(source.file));
      suites.push(...((await suitesIn(source, source.file === path).catch(onError)) ?? []));
    }
  };
  for (const path of paths) await readPath(path).catch(onError);
  return suites;
}
