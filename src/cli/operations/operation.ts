// What the operations share: flags, confirmation, signals, output and exit codes.

import { createInterface } from 'node:readline';
import { type Command, InvalidArgumentError, type Option } from 'commander';
import type { Api } from '../../cluster/client/api.ts';
import { freshView } from '../../commands/operation/current.ts';
import type { Plan } from '../../commands/operation/plan.ts';
import { withProtection } from '../../commands/operation/protection.ts';
import { runPlan } from '../../commands/operation/run.ts';
import { explainAll } from '../../commands/why/explain-all.ts';
import { kindNamed } from '../../commands/why/targets.ts';
import { withoutNested } from '../../diagnosis/blocker.ts';
import type { Impact, Taken } from '../../impact/types.ts';
import { clusterName } from '../../kube/connection-flags.ts';
import { type KubeObject, type ResourceType, resourceTypeOf } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import { VOLUME_SNAPSHOT, VOLUME_SNAPSHOT_CONTENT } from '../../kube/storage/volumes.ts';
import type { Outcome } from '../../output/operation.ts';
import { operationJson } from '../../output/operation-json.ts';
import { renderOutcome, renderPlan, stepDoneLine, waitingLine } from '../../output/operation-text.ts';
import { PLAIN, type Style, styleFor } from '../../output/style.ts';
import { renderWaitGraphs } from '../../output/why-text.ts';
import type { Policy } from '../../policy/policy.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { UserError } from '../../util/errors.ts';
import type { Logger } from '../../util/logger.ts';
import { abortOnSignal } from '../../util/signals.ts';
import { sanitize } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import { EXIT } from '../exit.ts';
import {
  connect,
  durationOption,
  examples,
  type KubectlFlags,
  outputOption,
  policyFrom,
  repeated,
  withKubectlFlags,
  withPolicyFlags,
} from '../flags.ts';
import { clearProgress, delayProgress, showProgress, warn } from '../stderr.ts';
import { print } from '../stdout.ts';

export interface OperationFlags extends KubectlFlags, PolicyFlags {
  readonly destroy?: readonly string[];
  readonly backup?: string;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  /** 0 for no limit. */
  readonly timeout: number;
  readonly output: string;
}

interface Invocation {
  readonly api: Api;
  readonly policy: Policy;
  readonly log: Logger;
  readonly flags: OperationFlags;
  readonly command: Command;
  /** From -n, or else from the context. */
  readonly namespace: string;
}

export const EXIT_CODES: Readonly<Record<Outcome['result'], number>> = {
  done: EXIT.ok,
  'dry-run': EXIT.ok,
  refused: EXIT.found,
  declined: EXIT.found,
  'timed-out': EXIT.found,
  interrupted: EXIT.failed,
  failed: EXIT.failed,
};

const quiet = (): void => undefined;

const ERRORS_ONLY: Logger = {
  debug: quiet,
  info: quiet,
  warn: quiet,
  error: (fields, message) => warn(`${message}: ${(fields as { error?: string }).error}`),
};

export function withOperationFlags(command: Command, exampleLines: readonly string[]): Command {
  command
    .option('--dry-run', 'show what would be done, but change nothing')
    .option('-y, --yes', 'do not ask for confirmation')
    .addOption(durationOption('--timeout <duration>', 'stop waiting after this long, or 0 to wait forever', '15m'))
    .addOption(outputOption(['text', 'json']));
  return examples(withPolicyFlags(withKubectlFlags(command, { allNamespaces: false })), exampleLines);
}

export async function invoke(flags: OperationFlags, command: Command): Promise<Invocation> {
  const policy = await policyFrom(flags);
  const api = await connect(flags);
  return { api, policy, log: ERRORS_ONLY, flags, command, namespace: flags.namespace ?? api.namespace ?? 'default' };
}

function dataKindNamed(type: string): ResourceType | undefined {
  const known = kindNamed(type);
  if (known === 'PersistentVolumeClaim' || known === 'PersistentVolume') return resourceTypeOf(known);
  return [VOLUME_SNAPSHOT, VOLUME_SNAPSHOT_CONTENT].find(({ kind }) => kind.toLowerCase() === type.toLowerCase());
}

function dataNamed(text: string, defaultNamespace: string): KubeObject {
  const [, given, word = '', name] = /^(?:([^/]+)\/)?([^/]+)\/([^/]+)$/.exec(text) ?? [];
  const type = dataKindNamed(word);
  if (!type || (given && !type.namespaced))
    throw new InvalidArgumentError('Give pvc/NAME, NAMESPACE/pvc/NAME, pv/NAME or volumesnapshot/NAME.');
  const namespace = type.namespaced ? (given ?? defaultNamespace) : undefined;
  return { apiVersion: type.apiVersion, kind: type.kind, metadata: { namespace, name } };
}

export function withDestroyFlag(command: Command): Command {
  const help = 'allow the disk of this PVC to be destroyed: pvc/NAME or NAMESPACE/pvc/NAME (repeatable)';
  return command.option('--destroy <pvc>', help, (text: string, earlier?: readonly string[]): string[] => {
    dataNamed(text, 'default');
    return repeated(text, earlier);
  });
}

/** The PVCs, PVs and snapshots that `--destroy` names. `namespace` is for those given as `pvc/NAME`. */
export function claimsToDestroy({ destroy = [] }: OperationFlags, namespace: string): KubeObject[] {
  return destroy.map((text) => dataNamed(text, namespace));
}

/** A mistyped name allows nothing, so the user is told. An empty namespace stands for any. */
export function warnOfUnmatched(destroy: readonly KubeObject[], impact: Impact | undefined): void {
  for (const { kind, metadata } of impact ? destroy : []) {
    const { namespace, name } = metadata;
    const isIt = ({ object }: Taken): boolean =>
      object.kind === kind && object.metadata.name === name && (!namespace || object.metadata.namespace === namespace);
    const isDisk = kind === 'PersistentVolume' && impact?.disks.some((disk) => disk.persistentVolume === name);
    if (!isDisk && !impact?.objects.some(isIt))
      warn(`--destroy names ${kind} ${namespace ? `${namespace}/` : ''}${name}, which is not in the plan.`);
  }
}

/** Asks on the terminal, and names the cluster. `purpose` completes "To ..., pass --yes", for when there is none. */
export async function confirmed(question: string, purpose: string): Promise<boolean> {
  const cluster = sanitize(clusterName() ?? 'no cluster');
  if (!process.stdin.isTTY)
    throw new UserError(`there is no terminal to confirm on. To ${purpose}, pass --yes. This would change ${cluster}.`);
  process.stderr.write(`This changes ${cluster}. ${question} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(value.trim());
}

/** With JSON, only someone who will be asked needs to see the plan. */
export function showPlan({ output, yes, dryRun }: OperationFlags, render: (style: Style) => string): void {
  if (output === 'text') print(render(styleFor()));
  else if (!yes && !dryRun) process.stderr.write(render(PLAIN));
}

function run(plan: Plan, api: Api, { dryRun, timeout, yes }: OperationFlags): Promise<Outcome> {
  const interruption = new AbortController();
  delayProgress(10 * SECOND);
  return runPlan(plan, {
    api,
    dryRun,
    timeout,
    signal: interruption.signal,
    async confirm() {
      const answer = yes || (await confirmed('Continue?', 'continue'));
      abortOnSignal(interruption);
      return answer;
    },
    onWaiting: (index, remaining) => showProgress(waitingLine(plan, index, remaining)),
    onStepDone(index, outcome) {
      clearProgress();
      console.error(stepDoneLine(plan, index, outcome));
    },
  }).finally(() => interruption.abort());
}

function wordsOf(option: Option, value: unknown): string[] {
  const { long = '', short: flag = long } = option;
  if (!option.required) return [long];
  // The only numbers that an operation takes are durations.
  if (typeof value === 'number') return [flag, value % 1000 === 0 ? formatDuration(value) : `${value}ms`];
  return [value].flat().flatMap((each) => [flag, String(each)]);
}

/** Adds the command that continues a run: the same arguments and flags, and `more`. */
export function withResumeCommand(outcome: Outcome, command: Command, more: readonly string[]): Outcome {
  // The connection flags are left to `pluginCommand`, which omits a token.
  const given = command.options.filter(
    (option) => !option.helpGroupHeading && command.getOptionValueSource(option.attributeName()) === 'cli',
  );
  const flags = given.flatMap((option) => wordsOf(option, command.getOptionValue(option.attributeName())));
  const added = more.filter((flag) => !flags.includes(flag));
  const words = [...command.args, ...flags, ...added];
  const input = words.includes('-') ? ['The command to continue reads standard input. Give it the same input.'] : [];
  const resumeCommand = pluginCommand(undefined, command.name(), ...words);
  return { ...outcome, warnings: [...outcome.warnings, ...input], resumeCommand };
}

function canResume({ result, steps }: Outcome): boolean {
  const isPartlyDone = result !== 'done' && steps.some(({ written }) => written.length > 0);
  return isPartlyDone || result === 'timed-out' || result === 'interrupted';
}

export async function operate(given: Plan, invocation: Invocation, resumeFlags: readonly string[] = []): Promise<void> {
  const { api, policy, command } = invocation;
  const plan = await withProtection(given, policy, () => freshView(api));
  const isAudit = policy.base.mode === 'audit';
  if (isAudit && !invocation.flags.dryRun) warn('the policy is in audit mode, so this is a dry run.');
  const flags = isAudit ? { ...invocation.flags, dryRun: true } : invocation.flags;
  showPlan(flags, (style) => renderPlan(plan, style));
  const ended = await run(plan, api, flags);
  const outcome = canResume(ended) ? withResumeCommand(ended, command, resumeFlags) : ended;
  const stuck = outcome.result === 'timed-out' ? outcome.remaining.map(({ object }) => object) : [];
  const graphs = withoutNested(await explainAll(stuck, { view: freshView(api), policy, onProgress: showProgress }));
  process.exitCode = EXIT_CODES[outcome.result];
  const failures = outcome.result === 'failed' ? outcome.reasons : [];
  if (flags.output === 'json') print(operationJson(plan, outcome, graphs));
  else {
    const why = renderWaitGraphs(graphs, { style: styleFor(), qualify: true });
    const shown = failures.length > 0 ? { ...outcome, reasons: [] } : outcome;
    print(`${renderOutcome(plan, shown, styleFor())}${why && `\n${why}`}`);
  }
  for (const { text } of failures) warn(text);
}
