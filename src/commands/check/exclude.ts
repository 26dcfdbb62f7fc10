import { basename, isAbsolute, resolve, sep } from 'node:path';
import { workspacePath } from '../../output/findings/sarif.ts';

const isOutside = (glob: string): boolean => isAbsolute(glob) || glob.startsWith('../');
const absolute = (path: string): string => resolve(path).split(sep).join('/');

/** As in .gitignore: a glob with no slash matches at any depth, and a match on a folder covers its content. */
export async function excluder(globs: readonly string[]): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import('picomatch');
  const matcher = (patterns: readonly string[]): ((path: string) => boolean) =>
    picomatch(
      patterns.flatMap((pattern) => [pattern, `${pattern}/**`]),
      { dot: true, nonegate: true },
    );
  const bare = globs.map((glob) => glob.replace(/\/+$/, '')).filter(Boolean);
  const outside = matcher(bare.filter(isOutside).map(absolute));
  const inside = matcher(
    bare.filter((glob) => !isOutside(glob)).map((glob) => (glob.includes('/') ? glob : `**/${glob}`)),
  );
  // The folders above the working one are not looked at, or `--exclude test` would leave out all of /builds/test/app.
  return (path) => outside(absolute(path)) || inside(workspacePath(path) ?? basename(path));
}
