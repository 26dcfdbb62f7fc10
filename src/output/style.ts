import { styleText } from 'node:util';

const COLOURS = { bold: 'bold', good: 'green', bad: 'red', mild: 'yellow' } as const;

export type Style = (tone: keyof typeof COLOURS, text: string) => string;

export const PLAIN: Style = (_, text) => text;

export function styleFor(stream: { readonly isTTY?: boolean } = process.stdout): Style {
  if (!stream.isTTY || process.env.NO_COLOR || process.env.TERM === 'dumb') return PLAIN;
  return (tone, text) => styleText(COLOURS[tone], text, { validateStream: false });
}
