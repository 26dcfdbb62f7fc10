export type Path = readonly (string | number)[];

/** `spec.containers[0].name`. */
export function dotted(path: Path): string {
  return path.map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index > 0 ? '.' : ''}${key}`)).join('');
}

export function undotted(text: string): Path {
  return [...text.matchAll(/\[(\d+)\]|[^.[]+/g)].map(([key, index]) => (index === undefined ? key : Number(index)));
}

/** One YAML document or top-level JSON value. */
export interface SourceDocument {
  readonly value: unknown;
  /** The line of the key or item at this path or, if it is not there, of the nearest one above it. */
  lineOf(path: Path): number;
}

export const MAX_DEPTH = 100;

export function tooDeep(label: string, line: number): string {
  return `${label}:${line}: nested more than ${MAX_DEPTH} levels deep, which no Kubernetes object is.`;
}

/** Maps offsets to line numbers, indexing the text on first use. */
export function lineFinder(text: string): (offset: number) => number {
  let starts: number[] | undefined;
  return (offset) => {
    if (!starts) {
      starts = [0];
      for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) starts.push(at + 1);
    }
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((starts[middle] as number) <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  };
}
