import type { Command } from 'commander';
import { whoAmI } from '../../cluster/client/inspection.ts';
import { liveLogs } from '../../cluster/logs/live.ts';
import { liveView } from '../../cluster/views/live.ts';
import { freshView } from '../../commands/operation/current.ts';
import { emptyPlan, planFinalizerRemoval } from '../../commands/resolve/finalizer.ts';
import { type PodResolution, podJson, resolvePod, resultOf } from '../../commands/resolve/pod.ts';
import { findTargets, kindNamed, NotFound, parseTargets } from '../../commands/why/targets.ts';
import { logSearch } from '../../evidence/logs/search.ts';
import { justification } from '../../gate/decisions/pod.ts';
import type { Cleared, Refused } from '../../gate/gate.ts';
import { NO_IMPACT } from '../../impact/types.ts';
import { targetOf } from '../../kube/admission/request.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import { whyCommand } from '../../kube/kubectl.ts';
import { impactLines } from '../../output/operation-text.ts';
import type { Style } from '../../output/style.ts';
import { renderWaitGraphs } from '../../output/why-text.ts';
import { UserError } from '../../util/errors.ts';
import { sanitize } from '../../util/text.ts';
import {
  claimsToDestroy,
  confirmed,
  EXIT_CODES,
  invoke,
  type OperationFlags,
  operate,
  showPlan,
  warnOfUnmatched,
  withDestroyFlag,
  withOperationFlags,
} from './operation.ts';

interface ResolveFlags extends OperationFlags {
  readonly finalizer?: string;
  readonly skipCleanup?: boolean;
  readonly logs: boolean;
}

const FINALIZER_ONLY = { backup: '--backup', skipCleanup: '--skip-cleanup', timeout: '--timeout', logs: '--no-logs' };

function describeInspection({ facts, impact = NO_IMPACT }: Refused | Cleared, style: Style): string {
  const diagnosis = facts ? [renderWaitGraphs([{ diagnosis: facts.diagnosis, heldBy: [] }], { style })] : [];
  return `${[...diagnosis, ...impactLines(impact, [], style)].join('\n')}\n`;
}

function describeOutcome(name: string, { outcome }: PodResolution): string {
  if (!outcome) return `${name} was not removed.`;
  if (!outcome.refusal)
    return `${name} ${outcome.dryRun ? 'would be removed (dry run)' : 'was removed'}. ${justification(outcome.facts)}`;
  const { code, text, command } = outcome.refusal;
  return `${name} was not removed (${code}). ${text}${command ? `\n  ${sanitize(command)}` : ''}`;
}

async function removePod(argument: string, flags: ResolveFlags, command: Command): Promise<void> {
  const targets = parseTargets([argument]);
  if (!targets[0] || kindNamed(targets[0].type ?? 'pod') !== 'Pod') {
    const why = whyCommand(flags.namespace, argument);
    throw new UserError(
      `resolve removes only pods, or a finalizer that --finalizer names. To find what blocks it, run: ${why}`,
    );
  }
  const { api, policy, log, namespace } = await invoke(flags, command);
  const [pod] = await findTargets(targets, namespace, liveView(api));
  const target = { namespace, name: targets[0].name, uid: pod?.metadata.uid };
  const name = `pod ${sanitize(targetOf(target))}`;
  const json = flags.output === 'json';
  const destroy = claimsToDestroy(flags, namespace);
  const resolution = await resolvePod(target, {
    api,
    policy,
    log,
    dryRun: flags.dryRun,
    destroy,
    onWait: ({ text }) => console.error(`${text} Waiting.`),
    onInspected: (inspected) => {
      warnOfUnmatched(destroy, inspected.impact);
      showPlan(flags, (style) => describeInspection(inspected, style));
    },
    confirm: async () => flags.yes ?? confirmed(`Remove ${name}?`, `remove ${name}`),
  });
  const result = resultOf(resolution);
  if (json) process.stdout.write(podJson(target, resolution, await whoAmI(api)));
  if (result === 'failed') throw new UserError(`${name} was not removed. ${resolution.outcome?.refusal?.text}`);
  if (!json) console.log(describeOutcome(name, resolution));
  process.exitCode = EXIT_CODES[result];
}

async function removeFinalizer(
  argument: string,
  finalizer: string,
  flags: ResolveFlags,
  command: Command,
): Promise<void> {
  if (flags.backup === '-' || (!flags.backup && !flags.dryRun))
    throw new UserError('--finalizer needs --backup FILE. The objects are first saved in that new file.');
  const targets = parseTargets([argument]);
  const invocation = await invoke(flags, command);
  const { api, namespace } = invocation;
  const view = freshView(api);
  const request = {
    ...invocation,
    finalizer,
    backupFile: flags.backup,
    logs: flags.logs ? logSearch(liveLogs(api), view) : undefined,
    skipCleanup: flags.skipCleanup ?? false,
    // Only an explicit --timeout waits for the objects to count as stuck.
    patience: command.getOptionValueSource('timeout') === 'cli' ? flags.timeout || Number.POSITIVE_INFINITY : 0,
    destroy: claimsToDestroy(flags, namespace),
  };
  const plan = await findTargets(targets, namespace, view).then(
    ([target]) => planFinalizerRemoval(target as KubeObject, request, view),
    (error: unknown) => (error instanceof NotFound ? emptyPlan(error.label, finalizer) : Promise.reject(error)),
  );
  warnOfUnmatched(request.destroy, plan.impact);
  await operate(plan, invocation);
}

function resolve(argument: string, flags: ResolveFlags, command: Command): Promise<void> {
  if (flags.finalizer !== undefined) return removeFinalizer(argument, flags.finalizer, flags, command);
  const [, stray] = Object.entries(FINALIZER_ONLY).find(([key]) => command.getOptionValueSource(key) === 'cli') ?? [];
  if (stray) throw new UserError(`${stray} needs --finalizer.`);
  return removePod(argument, flags, command);
}

export function register(program: Command): void {
  const command = program
    .command('resolve')
    .description('force-delete one stuck pod if that is proven safe, or remove a finalizer whose controller is gone')
    .argument('<POD | TYPE/NAME>', 'the pod or, with --finalizer, any stuck object')
    .option('--finalizer <name>', 'remove this finalizer from every object that blocks TYPE/NAME')
    .option('--backup <file>', 'with --finalizer: first save those objects in this new file')
    .option('--skip-cleanup', 'with --finalizer: skip the cleanup even if the controller may still exist')
    .option('--no-logs', "with --finalizer: do not read the controller's log for its last error");
  withOperationFlags(withDestroyFlag(command), [
    '$0 resolve db-0 -n shop',
    '$0 resolve namespace/shop --finalizer example.com/cleanup --backup shop.json',
  ]).action(resolve);
}
