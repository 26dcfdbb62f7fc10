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

  const attempt = (): { mark: string; act: () => void | Promise<void> } => {
    try {
      const content = read();
      return { mark: JSON.stringify(content), act: () => onChange(content) };
    } catch (error) {
      return { mark: messageOf(error), act: () => onError(error) };
    }
  };

  const timer = setInterval(() => {
    const { mark, act } = attempt();
    const settled = mark === previous;
    previous = mark;
    if (!settled || mark === handled) return;
    handled = mark;
    Promise.resolve().then(act).catch(onError);
  }, INTERVAL).unref();
  return () => clearInterval(timer);
}
