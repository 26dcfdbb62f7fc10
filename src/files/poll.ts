import { messageOf } from '../util/errors.ts';

const INTERVAL = 250;

interface Poll<T> {
  /** What `read` gave for the content that is already in use. */
  readonly initial: T;
  readonly read: () => T;
  readonly onChange: (content: T) => void | Promise<void>;
  /** Once for each distinct failure of `read` or `onChange`. */
  readonly onError: (error: unknown) => void;
}

/**
 * Reports changed content once it is stable for one interval, which skips most half-written files. It polls, because
 * file events are unreliable for ConfigMap symlink swaps and network disks. Returns a function that stops it.
 */
export function pollFiles<T>({ initial, read, onChange, onError }: Poll<T>): () => void {
  let handled = JSON.stringify(initial);
  let previous = handled;

  const timer = setInterval(() => {
    let mark: string;
    let act: () => unknown;
    try {
      const content = read();
      [mark, act] = [JSON.stringify(content), () => onChange(content)];
    } catch (error) {
      [mark, act] = [messageOf(error), () => onError(error)];
    }
    const settled = mark === previous;
    previous = mark;
    if (!settled || mark === handled) return;
    handled = mark;
    Promise.resolve().then(act).catch(onError);
  }, INTERVAL).unref();
  return () => clearInterval(timer);
}
