// One entry of a log, in any format: a line, with the stack trace or the long value that follows it. It reads nothing.
import { DAY, parseTime } from '../../util/time.ts';
import { type Fields, fieldsIn, firstOf } from './fields.ts';

export interface Entry {
  readonly at: number | undefined;
  /** Undefined for a line that gives none. */
  readonly level: 'error' | 'warning' | 'info' | undefined;
  /** The message, and then its error. It is not masked. */
  readonly text: string;
  /** A field of its own holds an error, whatever the level. */
  readonly hasError: boolean;
  readonly fields: Fields;
  /** What comes after the time and the level, and before any field. */
  readonly lead: string;
  /** All of it but the stack frames, with no escapes. */
  readonly whole: string;
}

/** What the kubelet puts before each line, with `timestamps=true`. */
const KUBELET_TIME = /^\ufeff?(\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)) /;
const TIME = String.raw`(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,](\d{1,9}))? ?(Z|[+-]\d\d:?\d\d)?`;
const LEADING_TIME = new RegExp(String.raw`^\[?${TIME}\]?`);
const EPOCH = /^\d(?:\d{9,18}(?:\.\d+)?|\.\d+e\+?09)(?=\s|$)/;
/** A line that is all fields. */
const RECORD = /^(?:\{|\w+=)/;
/** klog and glog. The header has no year. */
const KLOG = /^([IWEF])(\d\d)(\d\d) (\d\d:\d\d:\d\d\.\d+) +\d+ [^\s\]]+\] /;
const LEVEL =
  /(?<![\w=":/.-])\[?(TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERRO?R?|SEVERE|FATAL|CRITICAL|D?PANIC)\b *\]?:?|(?:^|\s)(debug|info|warn|error|fatal|panic)\t|\[(debug|info|warn(?:ing)?|error|fatal)\]|^ ?([DIWEC]) \| /;
/** A level is looked for only this far into a line. */
const HEADER_LENGTH = 160;
/** Threads, loggers, source lines and spans, between the level and the message. */
const ORIGIN =
  /^(?:\s*(?:\[[^\]]{0,200}\]|\([\w-]{1,99}\)|\d+ --- |[\w./-]+\.go[: ]\d+:?|[\w.$]+:\d+ -|\w+(?:::\w+)+:|[\w ]{1,40}\{[^\n]{0,400}?\}:|[\w-]+(?:\.[\w-]+){2,} +[-:]|Reconciliation #\d+\(\w+\) \w+\([^)]+\):|-(?= )))*\s*/;

const KEYS = {
  time: ['ts', 'time', 'timestamp', '@timestamp', 'asctime', 'eventtime', 't'],
  level: ['level', 'severity', 'lvl', 'levelname', 'log.level', 'loglevel', '@level'],
  message: ['msg', 'message', 'fields.message', '@message', 'event'],
  error: [
    'error',
    'err',
    'error.message',
    'err.message',
    'fields.error',
    'fields.err',
    'exception.message',
    'thrown.message',
    'panic',
    'errorvalue',
    'errormessage',
  ],
  trace: ['exc_info', 'exception', 'stack_trace', 'error.stack_trace', 'err.stack', 'error.stack'],
};
/** These say only that an error follows. */
const PREAMBLE = /^(?:Reconciler? error|Unhandled Error|Returned an error)$/i;

const FRAME =
  /^\s+(?:at |File "|\/\S+\.go:\d|\.\.\. \d+ )|^[\w./-]{1,200}\.[\w.(*)[\]]{1,200}(?:\(.{0,400}\))?$|^(?:goroutine \d|created by |Traceback )/;
const EXCEPTION = /^(?:Caused by: )?(?:[\w$]+\.)*[A-Z][\w$]*(?:Error|Exception|Failure|Timeout)\b/;
/** The error behind another, as Java, Node.js, pino and .NET print it. It may be indented, and have any name. */
const CAUSE = /^\s*(?:[Cc]aused by:|\[cause\]:|--->) \S/;
const CHAINED = /^(?:Caused by:|During handling of|The above exception|\[signal |stack backtrace:|[}\]]|\* )/;

function withoutKubeletTime(line: string): string {
  return line.replace(KUBELET_TIME, '').replace(/^[\0\ufeff]+|\r$/g, '');
}

/** Whether a line belongs to the entry above it. */
export function continuesEntry(line: string): boolean {
  const text = withoutKubeletTime(line);
  // Ansible's banner, and Rust's tracing, which pads its level.
  if (/^ *(?:TASK \[|[A-Z]{4,5} )/.test(text)) return false;
  return /^(?:\s|$)/.test(text) || FRAME.test(text) || EXCEPTION.test(text) || CHAINED.test(text);
}

/** A time with no zone is taken as UTC, which is the zone of nearly every container. */
function timeIn(text = ''): number | undefined {
  const epoch = Number(EPOCH.exec(text)?.[0]);
  // In seconds, or in any thousandth of one.
  if (epoch) return Math.round(epoch * 1000 ** (1 - Math.floor((Math.log10(epoch) - 8) / 3)));
  const [, year, month, day, clock, fraction = '0', zone = 'Z'] = LEADING_TIME.exec(text) ?? [];
  return parseTime(`${year}-${month}-${day}T${clock}.${fraction}${zone.replace(/(\d\d)(\d\d)$/, '$1:$2')}`);
}

function klogTime([, , month, day, clock]: RegExpExecArray, now: number): number | undefined {
  const year = new Date(now + DAY).getUTCFullYear();
  const times = [year, year - 1].map((each) => parseTime(`${each}-${month}-${day}T${clock}Z`));
  return times.find((time) => time !== undefined && time <= now + DAY);
}

/** pino and bunyan number their levels. */
function levelNamed(name: string | undefined): Entry['level'] {
  if (!name) return undefined;
  if (/^(?:e|fatal|[fc]$|crit|severe|d?panic|[56]0$)/i.test(name)) return 'error';
  return /^(?:w|40$)/i.test(name) ? 'warning' : 'info';
}

/** Splits off the time and the level that start a line of text. */
function headerOf(line: string, now: number): { at?: number; level?: string; rest: string } {
  const klog = KLOG.exec(line);
  if (klog) return { at: klogTime(klog, now), level: klog[1], rest: line.slice(klog[0].length) };
  if (RECORD.test(line)) return { rest: line };
  const [at, rest] = [timeIn(line), line.replace(LEADING_TIME, '').replace(EPOCH, '')];
  if (/^(?:panic: |fatal(?: error)?: |Error: |thread '.*' panicked)/.test(rest)) return { at, level: 'fatal', rest };
  const level = LEVEL.exec(rest.slice(0, HEADER_LENGTH));
  if (!level) return { at, rest };
  return { at, level: level.slice(1).find(Boolean), rest: rest.slice(level.index + level[0].length) };
}

/** The message of a line of text, without the fields that follow it. */
function proseIn(rest: string, isStructured: boolean): string {
  // zap's console format has tabs between the logger, the caller, the message and the fields.
  const columns = rest.trim().split('\t');
  const message = columns.length > 1 ? columns.findLast((column) => !/^(?:\{|[\w-]+=)/.test(column)) : rest;
  const text = (message ?? '').replace(ORIGIN, '');
  // klog quotes the message of a structured line.
  const quoted = /^"((?:[^"\\]|\\.)*)"(?: [\w.-]+=|$)/.exec(text)?.[1];
  return quoted ?? (isStructured ? text.slice(0, fieldsIn(text).start).replace(/\{$/, '') : text);
}

/** A stack trace's first exception and its last: the root cause in Java and Node.js, and the effect in Python. */
function exceptionsIn(lines: readonly string[]): string[] {
  const thrown = lines
    .filter((line) => EXCEPTION.test(line) || CAUSE.test(line))
    .map((line) => line.replace(/ \{$/, ''));
  const said = thrown.length > 0 ? thrown : lines.filter((line) => line.trim() && !FRAME.test(line)).slice(0, 4);
  return said.filter((_, index) => index === 0 || index === said.length - 1 || thrown.length === 0);
}

/** What a line says, and the lines of its stack trace. */
interface Saying {
  readonly message: string | undefined;
  readonly error: string | undefined;
  readonly trace: readonly string[];
}

function sayingOfRecord(fields: Fields): Saying {
  const trace = firstOf(fields, KEYS.trace)?.split('\n') ?? [];
  // KubeVirt calls its error `reason`.
  const keys = levelNamed(firstOf(fields, KEYS.level)) === 'error' ? [...KEYS.error, 'reason'] : KEYS.error;
  return { message: firstOf(fields, KEYS.message), error: firstOf(fields, keys), trace };
}

function sayingOfText(rest: string, fields: Fields, below: readonly string[]): Saying {
  // An `error` that is not quoted has no known end, and one in the middle of prose is part of what a server answered.
  const hasErrorField =
    /\serr(?:or)?=["<]/.test(rest) || (rest.includes('\t{') && /"err(?:or(?:Value|Message)?)?": ?"/.test(rest));
  const error = hasErrorField ? firstOf(fields, KEYS.error) : undefined;
  return {
    message: proseIn(rest, hasErrorField),
    error,
    trace: error ? below.filter((line) => CAUSE.test(line)) : below,
  };
}

function textOf({ message = '', error = '', trace }: Saying): string {
  return [error && PREAMBLE.test(message.trim()) ? '' : message, error, ...exceptionsIn(trace)]
    .map((part) => part.trim().replace(/:$/, ''))
    .reduce((text, part) => (text.includes(part) ? text : `${text}${text && ': '}${part}`), '');
}

export function parseEntry(lines: readonly string[], now: number): Entry {
  const [first = '', ...below] = lines.map(withoutKubeletTime);
  const { at, level, rest } = headerOf(first, now);
  const others = below.filter((line) => !FRAME.test(line));
  const { fields, start } = fieldsIn([rest, ...others].join('\n'));
  // klogr puts a whole record after klog's header.
  const isRecord = RECORD.test(first) || rest.includes('"msg"=');
  const saying = isRecord ? sayingOfRecord(fields) : sayingOfText(rest, fields, below);
  const whole = [first.replace(/"(?:stacktrace|errorVerbose)": ?"(?:[^"\\]|\\.)*/g, ''), ...others].join('\n');
  return {
    at: parseTime(KUBELET_TIME.exec(lines[0] ?? '')?.[1]) ?? at ?? timeIn(firstOf(fields, KEYS.time)),
    level: levelNamed(level ?? (isRecord ? firstOf(fields, KEYS.level) : undefined)),
    text: textOf(saying),
    hasError: saying.error !== undefined || saying.trace.some((line) => EXCEPTION.test(line) || CAUSE.test(line)),
    fields,
    lead: rest.slice(0, start),
    whole: whole.replace(/\\{1,8}(["nt])/g, (_, escaped) => (escaped === '"' ? escaped : ' ')),
  };
}
