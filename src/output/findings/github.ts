// GitHub Actions' workflow commands, which put a finding beside its line in a pull request.
import { STDIN } from '../../files/text.ts';
import type { Action, PlacedFinding } from '../../rules/finding.ts';
import type { Rule } from '../../rules/rule.ts';
import { describeException, type Exception } from './exceptions.ts';
import { workspacePath } from './sarif.ts';

const COMMANDS: Readonly<Record<Action, string>> = { deny: 'error', warn: 'warning', audit: 'notice', off: 'notice' };

type Annotated = Pick<PlacedFinding, 'rule' | 'action' | 'message' | 'fix'> & Pick<Exception, 'file' | 'line'>;

function annotation({ rule, action, message, fix, file = STDIN, line }: Annotated): string {
  const place = file === STDIN ? {} : { file: workspacePath(file) ?? file, line };
  const properties = Object.entries({ ...place, title: `graceguard ${rule}` }).map(
    ([key, value]) => `${key}=${String(value).replace(/[%\r\n:,]/g, encodeURIComponent)}`,
  );
  const text = `${message} ${fix}`.replace(/[%\r\n]/g, encodeURIComponent);
  return `::${COMMANDS[action]} ${properties.join(',')}::${text}\n`;
}

export function githubAnnotations(
  findings: readonly PlacedFinding[],
  exceptions: readonly Exception[],
  rules: readonly Rule[],
): string {
  const notices = exceptions.map(
    (each): Annotated => ({ ...each, ...describeException(each, rules), rule: 'break-glass', action: 'audit' }),
  );
  return [...findings, ...notices].map(annotation).join('');
}
