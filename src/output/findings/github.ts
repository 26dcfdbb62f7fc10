// GitHub Actions' workflow commands, which put a finding beside its line in a pull request.
import { STDIN } from '../../files/text.ts';
import type { Action } from '../../rules/finding.ts';
import { type Note, noteText } from './findings.ts';
import { workspacePath } from './sarif.ts';

const COMMANDS: Readonly<Record<Action, string>> = { deny: 'error', warn: 'warning', audit: 'notice', off: 'notice' };

export function githubAnnotation(note: Note): string {
  const { rule, action, file = STDIN, line } = note;
  const place = file === STDIN ? {} : { file: workspacePath(file) ?? file, line };
  const properties = Object.entries({ ...place, title: `graceguard ${rule}` }).map(
    ([key, value]) => `${key}=${String(value).replace(/[%\r\n:,]/g, encodeURIComponent)}`,
  );
  const text = noteText(note).replace(/[%\r\n]/g, encodeURIComponent);
  return `::${COMMANDS[action]} ${properties.join(',')}::${text}\n`;
}
