// `--all-contexts`: one question to each context of the kubeconfig.
import { isatty } from 'node:tty';
import { type Command, Option } from 'commander';
import pMap from 'p-map';
import type { Api } from '../cluster/client/api.ts';
import { NotHere } from '../commands/why/bad-scope.ts';
import { withCluster } from '../kube/connection-flags.ts';
import type { ContextResult } from '../output/contexts.ts';
import { abortable } from '../util/abortable.ts';
import { messageOf, UserError } from '../util/errors.ts';
import { listNames } from '../util/text.ts';
import { formatDuration, SECOND } from '../util/time.ts';
import { EXIT } from './exit.ts';
import { durationOption, type KubectlFlags, openApi, requireAnswer } from './flags.ts';
import { warn } from './stderr.ts';

const AT_ONCE = 8;
/** Most kubeconfigs have a cluster that is gone or behind a VPN, so the first request gets less time than others. */
const FIRST_ANSWER = 10 * SECOND;
/** These choose one cluster. Or they would send one cluster's credential to all, or trust all on one's terms. */
const FOR_ONE_CLUSTER = [
  'context',
  'cluster',
  'user',
  'server',
  'token',
  'certificateAuthority',
  'clientCertificate',
  'clientKey',
  'tlsServerName',
  'insecureSkipTlsVerify',
];
export const EXIT_CODES = {
  ok: EXIT.ok,
  absent: EXIT.ok,
  found: EXIT.found,
  incomplete: EXIT.failed,
  failed: EXIT.failed,
} as const;

export interface ContextsFlags extends KubectlFlags {
  readonly allContexts?: boolean;
  readonly contextTimeout: number;
}

type ContextAnswer = Omit<ContextResult, 'context'>;

/** It must also render its answer, since a command gets its `--context` as it is built. */
type Ask = (api: Api, context: string) => Promise<ContextAnswer>;

/** `conflicts` names the command's own flags that need one cluster. */
export function withContextsFlags(command: Command, conflicts: readonly string[] = []): Command {
  const all = new Option('--all-contexts', 'ask every context of the kubeconfig, and give one answer');
  const limit = 'with --all-contexts: how long one context has to log in, and then to answer';
  return command
    .addOption(all.conflicts([...FOR_ONE_CLUSTER, ...conflicts]))
    .addOption(durationOption('--context-timeout <duration>', limit, '2m', ['1s', '24h']))
    .hook('preAction', () => {
      if (command.getOptionValueSource('contextTimeout') === 'cli' && !command.opts().allContexts)
        throw new UserError('--context-timeout needs --all-contexts.');
    });
}

/** The caller must then close the client, which is what stops the work. */
function inTime<T>(work: Promise<T>, what: string, { contextTimeout }: ContextsFlags): Promise<T> {
  const signal = AbortSignal.timeout(contextTimeout);
  return abortable(work, signal).catch((error: unknown) => {
    const late = `${what} took over ${formatDuration(contextTimeout)}. To wait longer, pass --context-timeout.`;
    throw signal.aborted ? new UserError(late) : error;
  });
}

async function logIn(flags: ContextsFlags): Promise<Api> {
  const { userConfig } = await import('../cluster/kubeconfig/kubeconfig.ts');
  // A plugin's prompt does not say which cluster it is for.
  if (isatty(0) && (await userConfig(flags)()).user.exec) warn(`logging in to context ${flags.context}`);
  const api = await openApi(flags);
  await inTime(api.logIn(), 'the login', flags).catch((error: unknown) => {
    api.close();
    throw error;
  });
  return api;
}

async function askOne(api: Api, flags: ContextsFlags & { readonly context: string }, ask: Ask): Promise<ContextAnswer> {
  const greeting = requireAnswer(api, flags, flags.requestTimeout ? undefined : AbortSignal.timeout(FIRST_ANSWER));
  const answer = greeting.then(() => ask(api, flags.context));
  return inTime(answer, 'the answer', flags).finally(() => api.close());
}

function unanswered(error: unknown): ContextAnswer {
  return { state: error instanceof NotHere ? 'absent' : 'failed', summary: messageOf(error) };
}

/** In the kubeconfig's order. `ask` throws `NotHere` if a cluster has none of what was named. */
export async function askEachContext(flags: ContextsFlags, ask: Ask): Promise<ContextResult[]> {
  const { namesIn } = await import('../cluster/kubeconfig/kubeconfig.ts');
  const each = (await namesIn('context', flags)).map((context) => ({ ...flags, context }));
  if (each.length === 0) throw new UserError('--all-contexts found no context. Pass --kubeconfig or set KUBECONFIG.');
  // Every login comes first, and on a terminal one at a time, so that no prompt or progress line covers a prompt.
  const logins = await pMap(
    each,
    async (own) => ({ own, login: await withCluster({ flags: own }, () => logIn(own)).catch(unanswered) }),
    { concurrency: isatty(0) ? 1 : AT_ONCE },
  );
  const results = await pMap(
    logins,
    async ({ own, login }) => ({
      context: own.context,
      ...('state' in login
        ? login
        : await withCluster({ flags: own }, () => askOne(login, own, ask)).catch(unanswered)),
    }),
    { concurrency: AT_ONCE },
  );
  // A misspelt name would otherwise look like a healthy fleet.
  if (results.every(({ state }) => state === 'absent'))
    throw new UserError(`no context has what you named. In ${results[0]?.context}: ${results[0]?.summary}`);
  return results;
}

/** Sets the exit code to that of the worst context, and names those that gave no whole answer. */
export function exitAsWorst(results: readonly ContextResult[]): void {
  process.exitCode = Math.max(...results.map(({ state }) => EXIT_CODES[state]));
  const failed = results.filter(({ state }) => EXIT_CODES[state] === EXIT.failed).map(({ context }) => context);
  if (failed.length > 0)
    warn(`no complete answer from ${failed.length} of ${results.length} contexts: ${listNames(failed, 20)}.`);
}
