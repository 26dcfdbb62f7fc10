// Container logs: where they come from, what may be asked of them, and the answer.
import type { KubeObject, Pod, Workload } from './kinds.ts';
import type { Found, Unknown } from './view.ts';

export interface LogName {
  readonly namespace: string;
  readonly pod: string;
  readonly container: string;
  /** The log of the instance before the last restart. */
  readonly previous: boolean;
}

/** The newest lines of a log, in UTF-8. Each ends with a newline. */
export interface LogTail {
  readonly bytes: Buffer;
  /** Older lines were left out. */
  readonly cut: boolean;
}

/** A live cluster's logs, or a support bundle's. */
export interface LogSource {
  /** Never rejects. A log that does not exist is `omitted`. */
  read(log: LogName): Promise<Found<LogTail> | Unknown>;
  /** The logs in a bundle, which may lack the pods that wrote them. */
  readonly saved?: readonly LogName[];
}

export interface LogQuestion {
  /** If it is one of the writers, every line of its own log is about it. */
  readonly object: KubeObject;
  /** Whose logs to read, the most likely first. With none, the first few logs of a bundle are read. */
  readonly writers: readonly (Workload | Pod)[];
  /** Other names for the object, such as its PV or its volume handle. */
  readonly aliases?: readonly string[];
  /** The default is every container but the proxies. */
  readonly containers?: readonly string[];
  /** An older error is not current. The default is when the deletion began. */
  readonly since?: number;
  /** Where no error names the object, one that is only near it will do. */
  readonly orNearby?: boolean;
}

export interface LoggedError {
  readonly log: LogName;
  readonly at?: number;
  /** Masked and shortened, on one line. */
  readonly text: string;
  /**
   * `controller`: no line names the object, but the controller crashes, or cannot start or watch. `nearby`: it recurs,
   * and is about the object's owner or its Terminating namespace, or names nothing and began with the deletion.
   */
  readonly about: 'object' | 'controller' | 'nearby';
  /** `info`: the line is no failure, but says what the controller waits for or why it skips the object. */
  readonly level: 'error' | 'info';
  /** Set where a dump has left the text out: the class of that text. */
  readonly savedClass?: string;
}

export interface UnreadLog {
  readonly namespace: string;
  readonly pod: string;
  readonly reason: string;
}

export interface LogFinding {
  /** Empty if no log could be read, or the files have none. */
  readonly read: readonly LogName[];
  /** The recorder reports these, so a caller need not. */
  readonly unread: readonly UnreadLog[];
  readonly error?: LoggedError;
  /** The newest line that names the object, at any level. It is masked and shortened. */
  readonly lastMention?: string;
  /** The longest line of that same attempt, likewise. */
  readonly gist?: string;
  readonly lastMentionIn?: LogName;
  readonly lastMentionAt?: number;
  /** The logs are whole from this time on. Without it, silence proves nothing. */
  readonly reachesBackTo?: number;
}

/** Never rejects. */
export type LogSearch = (question: LogQuestion) => Promise<LogFinding>;

export function logKey({ namespace, pod, container, previous }: LogName): string {
  return [namespace, pod, container, previous].join('/');
}
