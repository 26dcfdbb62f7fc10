// Credentials that show by the name before them: in logs, URLs, headers, JSON, YAML, XML, flags and Go's dumps.
import { isCredential, type NamedValue } from './prose.ts';
import { MASK } from './shapes.ts';

const CONTEXT = 80;

/** The end of a name. A word that is common inside other words must stand alone. */
const NAME_END = [
  /pass(?:word|wd|phrase|code)(?:[_-]?(?:hash|\d{1,2}))?|pwd|(?<![a-z])(?:pass|pw|auth|sig)/,
  /(?:token|secret|key)(?:[_-]?(?:value|data|base|string|\d))?|secret_id|credentials?|signature/,
  // An environment variable may end with anything, as `DB_PASSWORD_PROD` does.
  /(?<=_)(?:password|secret|token)_(?!file|name|path|ref|type|ttl|ur[il]|id=|arn|exp|end|ver)[a-z0-9]{1,12}(?==)/,
  /authorization|cookie|session_?id|dockerconfigjson|dockercfg/,
];
const SEPARATOR = [
  // The API server's validation errors, and `Incorrect API key provided: `.
  /\]?: (?:Invalid|Unsupported|Duplicate) value: | (?:provided|supplied|given): /,
  // An environment variable in a pod's spec.
  /\\{0,8}["']?(?:,|\\{1,4}n|\s){1,24}\\{0,8}["']?value\\{0,8}["']?: ?/,
  /(?:\\{0,8}["']|&quot;|%22)?\]? {0,8}(?:=>|:=|=(?!=)|%3D|\\{1,4}u003d) {0,1}(?: {0,8}(?=["']))?/,
  /(?:\\{0,8}["']|&quot;|%22)? {0,2}(?::|%3A)(?: [|>][+-]?(?=\s|\\))?(?:\s|\\{1,4}[nt]){0,24}/,
  // The next item of a list of arguments, in JSON, Go or YAML.
  /\\{0,8}["'](?:,\s{0,24}| )(?=\\{0,8}["'])|["']?(?:\n|\\{1,4}n) {0,24}- /,
  />(?=[^<\s][^<]{0,256}<\/)| {1,4}(?:is |was )?/,
];
const anyOf = (patterns: readonly RegExp[]): string => patterns.map(({ source }) => source).join('|');
const NAMED = new RegExp(`(${anyOf(NAME_END)})(${anyOf(SEPARATOR)})`, 'gi');

/** Keys that are no credentials. */
const OTHER_KEY = /(?:topology|label|taint|partition|routing|object|cache|foreign|public|idempotency|mon|host).?key$/;
/** What comes before the value itself: the bracket of a list, a quote, and the scheme of an Authorization header. */
const OPENING =
  /\[?(\\{0,8}["'`]|&quot;|%22)?((?:Bearer|Basic|Token|Digest|Negotiate|NTLM|OAuth|ApiKey|SharedKey|AWS[\w-]{0,20}) )?/iy;
/** `&`, `;` and `,` may be part of a password, so they end one only before another name. */
const WORD_END = /\s|["'`](?!\w)|(?<!\\)\\+[nrt"']|[&;,](?=[\w.-]{1,40}[=:]|\\*["'])|\\u0026|%26|<\/|$/g;
/** An empty value, or a mapping, whose own names are looked at next. */
const NO_WORD = /^(?:[\]},;]|&[\w.-]+[={]|\{(?:[\s\\"'{}]|\w+[:= ]|$))/;
const LINE_END = /[\n"]|(?<!\\)\\+[n"]|$/g;

interface Opening {
  readonly quote: string | undefined;
  readonly scheme: string | undefined;
}

function indexOfNext(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.exec(text)?.index ?? text.length;
}

/** A quote that is escaped more deeply than the opening one is part of the value. */
function closingQuote(text: string, from: number, quote: string): number {
  for (let at = text.indexOf(quote, from); at >= 0; at = text.indexOf(quote, at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === '\\') backslashes++;
    // YAML and SQL escape a single quote by doubling it.
    if (quote === "'" && text[at + 1] === quote) at++;
    else if (backslashes % (2 * quote.length) === 0) return at;
  }
  return text.length;
}

/** In a connection string or in XML, an unquoted value may hold spaces. */
function delimitedLength({ before, separator, after }: NamedValue): number | undefined {
  if (separator === '>') return /^[^<]+(?=<)/.exec(after)?.[0].length;
  if (separator !== '=') return undefined;
  return (/^\{[^}"]*\}(?=;|$)/.exec(after) ?? (/\w;$/.test(before) ? /^[^;="]+(?=;)/.exec(after) : null))?.[0].length;
}

function wordEnd(text: string, from: number): number {
  let end = indexOfNext(WORD_END, text, from);
  while (end > from + 1 && '.,:;)]}'.includes(text[end - 1] ?? '')) end--;
  return end;
}

function valueEnd(found: NamedValue, text: string, start: number, { quote, scheme = '' }: Opening): number {
  const { name, separator, after } = found;
  // In `"password="`, the quote closes the string around the name.
  if (quote) return separator === '=' && /^(?:[,}\]]|$)/.test(after) ? start : closingQuote(text, start, quote);
  if (/^(?:Digest|OAuth)/i.test(scheme)) return indexOfNext(/\n|$/g, text, start);
  if (name.endsWith('cookie')) return indexOfNext(LINE_END, text, start);
  const length = delimitedLength(found);
  if (length !== undefined) return start + length;
  return NO_WORD.test(after) ? start : wordEnd(text, start);
}

/** Where the value after this name starts and ends, if it is a credential. */
function valueAfter(match: RegExpExecArray, text: string): { start: number; end: number } | undefined {
  const [whole, nameEnd = '', separator = ''] = match;
  const lead = text.slice(Math.max(0, match.index - CONTEXT), match.index);
  const nameStart = /(?<![\w.\\-])[\w.-]*$|(?<=\\[nt])[\w.-]*$/.exec(lead)?.[0] ?? '';
  const [before, name] = [lead.slice(0, lead.length - nameStart.length), (nameStart + nameEnd).toLowerCase()];
  if (OTHER_KEY.test(name)) return undefined;
  OPENING.lastIndex = match.index + whole.length;
  const [, quote, scheme] = OPENING.exec(text) ?? [];
  const start = OPENING.lastIndex;
  const after = text.slice(start, start + CONTEXT);
  const isHeader = name.endsWith('authorization') && scheme !== undefined;
  const found = { before, name, separator, isQuoted: quote !== undefined, after };
  if (!isHeader && !isCredential(found)) return undefined;
  return { start, end: valueEnd(found, text, start, { quote, scheme }) };
}

export function maskNamedValues(text: string): string {
  let [masked, copied] = ['', 0];
  NAMED.lastIndex = 0;
  for (let match = NAMED.exec(text); match; match = NAMED.exec(text)) {
    const value = valueAfter(match, text);
    if (!value || value.end === value.start) continue;
    masked += `${text.slice(copied, value.start)}${MASK}`;
    copied = value.end;
    NAMED.lastIndex = value.end;
  }
  return masked + text.slice(copied);
}
