// Credential plugins. The client's own runner hides their prompts, and tells them nothing of the cluster.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import pLimit from 'p-limit';
import { messageOf, UserError, unlessThrown } from '../../util/errors.ts';
import { permittedPlugin } from './kuberc.ts';

export interface ExecConfig {
  readonly apiVersion?: string;
  readonly command?: string;
  readonly args?: readonly string[] | null;
  readonly env?: readonly { readonly name: string; readonly value: string }[] | null;
  readonly installHint?: string;
  readonly interactiveMode?: string;
  readonly provideClusterInfo?: boolean;
}

type ExecCredential = Partial<
  Record<'token' | 'clientCertificateData' | 'clientKeyData' | 'expirationTimestamp', string>
>;

/** What a plugin prints is a secret, so no error quotes it. */
function credentialIn(output: string): ExecCredential | undefined {
  const status: ExecCredential | undefined = unlessThrown(() => JSON.parse(output).status);
  return status?.token || (status?.clientCertificateData && status.clientKeyData) ? status : undefined;
}

const withTerminal = pLimit(1);

function isInteractive({ interactiveMode }: ExecConfig): boolean {
  return interactiveMode !== 'Never' && isatty(0);
}

/** It shares our standard error, and our terminal if there is one, since a login may need the person. */
async function run(exec: ExecConfig, cluster: object, stop: AbortSignal | undefined): Promise<ExecCredential> {
  const { apiVersion, command, interactiveMode, installHint = '' } = exec;
  if (!command) throw new UserError('the credential plugin in the kubeconfig has no command.');
  const program = permittedPlugin(command);
  const plugin = `the credential plugin ${command}`;
  const interactive = isInteractive(exec);
  if (interactiveMode === 'Always' && !interactive)
    throw new UserError(`${plugin} needs a terminal on standard input.`);
  const spec = { interactive, ...(exec.provideClusterInfo && { cluster }) };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
  };
  const child = spawn(program, exec.args ?? [], {
    env,
    signal: stop,
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, 'close')]).catch(
    (error: NodeJS.ErrnoException) => {
      // A plugin that was stopped may leave a child that holds the pipe.
      child.stdout.destroy();
      child.unref();
      const why = error.code === 'ENOENT' ? `was not found.\n${installHint}` : `cannot be run: ${messageOf(error)}`;
      throw new UserError(`${plugin} ${why}`.trim());
    },
  );
  if (code !== 0) throw new UserError(`${plugin} failed with ${signal ?? `exit code ${code}`}.`);
  const credential = credentialIn(output);
  if (!credential) throw new UserError(`${plugin} did not print an ExecCredential with a token or a certificate.`);
  return credential;
}

/** The plugins of several contexts take turns at the terminal. */
export function runPlugin(exec: ExecConfig, cluster: object, stop?: AbortSignal): Promise<ExecCredential> {
  return isInteractive(exec) ? withTerminal(run, exec, cluster, stop) : run(exec, cluster, stop);
}
