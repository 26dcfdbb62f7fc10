export function jsonText(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

/** Public JSON lists its fields one by one, because programs depend on them. */
export function pick<T extends object>(value: T, ...keys: (keyof T)[]): object {
  return Object.fromEntries(keys.map((key) => [key, value[key]]));
}
