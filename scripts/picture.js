// The README's picture: what `why` prints on a terminal for a saved cluster, drawn as SVG.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const ARGS = ['why', 'namespace/shop', '-f', 'shop.json'];
const COLUMNS = 112;
/** In pixels. A character of a 14px monospace font is a little narrower than this. */
const [CHARACTER, LINE, MARGIN] = [8.5, 20, 20];
/** For each of the terminal's escape codes that starts a style. Any other code ends one. */
const STYLES = new Map([
  ['1', 'font-weight="bold" fill="#ffffff"'],
  ['31', 'fill="#ff7b72"'],
  ['32', 'fill="#7ee787"'],
  ['33', 'fill="#e3b341"'],
]);
const ESCAPE = new RegExp(`${'\x1b'}\\[(\\d+)m`, 'g');

/** @type {(path: string) => string} */
const pathOf = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

function terminalOutput() {
  const asTerminal = ['--import', 'data:text/javascript,process.stdout.isTTY=true'];
  const { status, stdout, stderr } = spawnSync(process.execPath, [...asTerminal, pathOf('dist/cli/main.js'), ...ARGS], {
    cwd: pathOf('test/fixtures/readme'),
    env: {},
    encoding: 'utf8',
  });
  if (status !== 1) throw new Error(`why found nothing stuck for the picture: ${stderr}`);
  return stdout.trimEnd();
}

/** Breaks between words, and indents the rest. @type {(line: string) => string[]} */
function wrapped(line) {
  const lines = [''];
  for (const word of line.split(/(?<=\S)(?= )/)) {
    if (`${lines.at(-1)}${word}`.replace(ESCAPE, '').length <= COLUMNS) lines[lines.length - 1] += word;
    else lines.push(`${' '.repeat(line.search(/\S/) + 3)}${word}`);
  }
  return lines;
}

/** @type {(line: string) => string} */
function spansOf(line) {
  // Spaces that do not break are the only ones that every viewer keeps.
  const text = line.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`).replaceAll(' ', '\u00a0');
  const styled = text.replace(ESCAPE, (_, code) => `</tspan><tspan${STYLES.has(code) ? ` ${STYLES.get(code)}` : ''}>`);
  return `<tspan>${styled}</tspan>`.replaceAll('<tspan></tspan>', '');
}

export function picture() {
  const prompt = `\x1b[32m$\x1b[39m kubectl graceguard ${ARGS.join(' ')}`;
  const lines = [prompt, ...terminalOutput().split('\n')].flatMap(wrapped);
  const [width, height] = [COLUMNS * CHARACTER + 2 * MARGIN, lines.length * LINE + 2 * MARGIN];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">`,
    '<title>An answer of kubectl graceguard why, in a terminal</title>',
    '<!-- Made by `npm run generate` from scripts/picture.js. Do not edit. -->',
    '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
    `<g font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#c9d1d9">`,
    ...lines.map((line, row) => `<text x="${MARGIN}" y="${MARGIN + 15 + row * LINE}">${spansOf(line)}</text>`),
    '</g>\n</svg>\n',
  ].join('\n');
}
