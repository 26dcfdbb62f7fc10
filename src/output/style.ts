export type Paint = (text: string) => string;

export interface Style {
  readonly bold: Paint;
  readonly good: Paint;
  readonly bad: Paint;
  readonly mild: Paint;
}

const same: Paint = (text) => text;

export const PLAIN: Style = { bold: same, good: same, bad: same, mild: same };

/** Colour only on a terminal, and never with NO_COLOR. */
export function styleFor(stream: { readonly isTTY?: boolean }): Style {
  if (!stream.isTTY || process.env.NO_COLOR || process.env.TERM === 'dumb') return PLAIN;
  const paint =
    (code: number): Paint =>
    (text) =>
      `\x1b[${code}m${text}\x1b[0m`;
  return { bold: paint(1), good: paint(32), bad: paint(31), mild: paint(33) };
}
