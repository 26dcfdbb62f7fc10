// What `recover`, `teardown` and `resolve --finalizer` share: flags, the question, signals, output and exit codes.

import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Api } from '../../cluster/client/api.ts';
import { freshView } from '../../commands/operation/current.ts';
import type { Plan } from '../../commands/operation/plan.ts';
import { runPlan } from '../../commands/operation/run.ts';
import { explainAll } from '../../commands/why/explain-all.ts';
import { kindNamed } from '../../commands/why/targets.ts';
import type { Impact, Taken } from '../../impact/types.ts';
import { withoutNested } from '../../diagnosis/blocker.ts';
import type { Answer } from '../../explain/explanation.ts';
import { type KubeObject, type ResourceType, resourceTypeOf } from '../../kube/kinds.ts';
import { VOLUME_SNAPSHOT, VOLUME_SNAPSHOT_CONTENT } from '../../kube/storage/volumes.ts';
import type { Outcome } from '../../output/operation.ts';
import { operationJson } from '../../output/operation-json.ts';
import { renderOutcome, renderPlan, stepDoneLine, waitingLine } from '../../output/operation-text.ts';
import { styleFor } from '../../output/style.ts';
import { renderWaitGraphs } from '../../output/why-text.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Logger } from '../../util/logger.ts';
import { MINUTE, SECOND } from '../../util/time.ts';
import { EXIT } from '../exit.ts';
import { duration, outputOption, repeated } from '../flags.ts';
import { Progress } from '../progress.ts';
import { warn } from '../stderr.ts';
import { confirmed } from './confirm.ts';
import { resumeCommand } from './resume-command.ts';

export interface OperationFlags {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  /** 0 for no limit. */
  readonly timeout: number;
  readonly output: string;
}

export interface Operator {
  readonly api: Api;
  readonly policy: Policy;
  readonly flags: OperationFlags;
  /** The command line as it was parsed. A run that stops midway prints it, with `resumeFlags` added. */
  readonly command?: Command;
  readonly resumeFlags?: readonly string[];
}

export interface DestroyFlags {
  readonly destroy?: readonly string[];
}

const EXIT_CODES: Readonly<Record<Outcome['result'], number>> = {
  done: EXIT.ok,
  'dry-run': EXIT.ok,
  refused: EXIT.found,
  declined: EXIT.found,
  'timed-out': EXIT.found,
  interrupted: EXIT.failed,
  failed: EXIT.failed,
};

const SIGNALS = ['SIGINT', 'SIGTERM'];

const quiet = (): void => undefined;

/** The gate's log, for a command. */
export const ERRORS_ONLY: Logger = {
  debug: quiet,
  info: quiet,
  warn: quiet,
  error: (fields, message) => warn(`${message}: ${(fields as { error?: string }).error}`),
};

export function withOperationFlags(command: Command): Command {
  const timeout = new Option('--timeout <duration>', 'stop waiting after this long, or 0 for never');
  return command
    .option('--dry-run', 'show what would be done, but change nothing')
    .option('-y, --yes', 'do not ask for confirmation')
    .addOption(timeout.argParser(duration).default(15 * MINUTE, '15m'))
    .addOption(outputOption(['text', 'json']));
}

/** What may hold data, by the word that names it. */
function dataKindNamed(type: string): Pick<ResourceType, 'apiVersion' | 'kind' | 'namespaced'> | undefined {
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
export function claimsToDestroy({ destroy = [] }: DestroyFlags, namespace: string): KubeObject[] {
  return destroy.map((text) => dataNamed(text, namespace));
}

/** A mistyped name allows nothing, so the person is told. An empty namespace stands for any. */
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

async function run(plan: Plan, { api, flags }: Operator, progress: Progress): Promise<Outcome> {
  const interrupted = new AbortController();
  // The first signal lets the writes under way be recorded. A second ends the process.
  const stop = (): void => {
    interrupted.abort();
    for (const signal of SIGNALS) process.off(signal, stop);
  };
  const confirm = async (): Promise<boolean> => {
    const yes = flags.yes || (await confirmed('Go ahead?', 'go ahead'));
    for (const signal of SIGNALS) process.on(signal, stop);
    return yes;
  };
  return runPlan(plan, {
    api,
    dryRun: flags.dryRun ?? false,
    timeout: flags.timeout || undefined,
    signal: interrupted.signal,
    confirm,
    onWaiting: (index, remaining) => progress.update(waitingLine(plan, index, remaining)),
    onStepDone: (index, outcome) => {
      progress.clear();
      console.error(stepDoneLine(plan, index, outcome));
    },
  }).finally(stop);
}

async function explainRemaining(
  { remaining }: Outcome,
  { api, policy }: Operator,
  progress: Progress,
): Promise<Answer[]> {
  const objects = remaining.map(({ object }) => object);
  return withoutNested(await explainAll(objects, { view: freshView(api), policy, onProgress: progress.update }));
}

function withResumeCommand(outcome: Outcome, { command, resumeFlags = [] }: Operator): Outcome {
  const { result, steps } = outcome;
  const isPartlyDone = result !== 'done' && steps.some(({ written }) => written.length > 0);
  if (!command || !(isPartlyDone || result === 'timed-out' || result === 'interrupted')) return outcome;
  return { ...outcome, resumeCommand: resumeCommand(command, resumeFlags) };
}

/** Shows the plan, asks, runs it, prints the outcome and sets the exit code. */
export async function operate(plan: Plan, given: Operator): Promise<Outcome> {
  const isAudit = given.policy.base.mode === 'audit';
  if (isAudit && !given.flags.dryRun) warn('the policy is in audit mode, so this is a dry run.');
  const operator = isAudit ? { ...given, flags: { ...given.flags, dryRun: true } } : given;
  const json = operator.flags.output === 'json';
  const style = styleFor(process.stdout);
  if (!json) process.stdout.write(renderPlan(plan, style));
  else if (!operator.flags.yes && !operator.flags.dryRun) process.stderr.write(renderPlan(plan));

  const progress = new Progress(10 * SECOND);
  const outcome = withResumeCommand(await run(plan, operator, progress), operator);
  const graphs = outcome.result === 'timed-out' ? await explainRemaining(outcome, operator, progress) : [];
  progress.clear();

  process.exitCode = EXIT_CODES[outcome.result];
  const failures = outcome.result === 'failed' ? outcome.reasons : [];
  if (json) process.stdout.write(operationJson(plan, outcome, graphs));
  else {
    const shown = failures.length > 0 ? { ...outcome, reasons: [] } : outcome;
    const why = renderWaitGraphs(graphs, { style, qualify: true });
    process.stdout.write(`${renderOutcome(plan, shown, style)}${why && `\n${why}`}`);
  }
  for (const { text } of failures) warn(text);
  return outcome;
}
