export const range = (from, to, step = 1) => Array.from({ length: (to - from) / step }, (_, at) => from + at * step);
