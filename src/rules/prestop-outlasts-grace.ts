import { targetOf } from '../kube/admission/request.ts';
import type { Container } from '../kube/kinds.ts';
import { gracePeriodLimits } from './grace-period-limits.ts';
import type { Problem, Rule } from './rule.ts';
import { POD_SPEC_WRITES, type PodPlan, podPlanOf, templateWrites } from './shared/templates.ts';

const UNIT_SECONDS: Readonly<Record<string, number>> = { '': 1, s: 1, m: 60, h: 3600, d: 86400 };

function sleepOf(words: readonly string[]): number {
  const start = words.findIndex((word) => !/^(exec|(\S*\/)?busybox)$/.test(word));
  if (!/^(\S*\/)?sleep$/.test(words[start] ?? '')) return 0;
  return words.slice(start + 1).reduce((total, word) => {
    if (/^inf(inity)?$/.test(word)) return Number.POSITIVE_INFINITY;
    const [, amount = 0, unit = ''] = /^["']?(\d+(?:\.\d+)?)([smhd]?)["']?$/.exec(word) ?? [];
    return total + Number(amount) * (UNIT_SECONDS[unit] ?? 1);
  }, 0);
}

/** Sleeps add up in a plain script. With branches or a wait, only the longest counts. Background ones do not. */
function sleepOfScript(script: string): number {
  // A lone & ends a command, as a newline does. The one in 2>&1 does not.
  const code = script.replace(/(^|\s)#.*/g, '').replace(/(?<![&<>|])&(?![&>])/g, ' &\n');
  const commands = code
    .split(/&&|\|\||[;\n]/)
    .filter((command) => !command.trimEnd().endsWith('&') || /\bwait\b/.test(code));
  const bare = commands.map((command) => command.trim().replace(/^(do|then|else)\s+/, ''));
  const sleeps = bare.map((command) => sleepOf(command.split(/\s+/)));
  const branches = /\b(if|case|wait)\b|\|\|/.test(code);
  return sleeps.reduce((total, seconds) => (branches ? Math.max(total, seconds) : total + seconds), 0);
}

function preStopSleep({ lifecycle }: Container): number {
  if (!lifecycle?.preStop) return 0;
  const { sleep, exec } = lifecycle.preStop;
  const command = exec?.command ?? [];
  const flag = command.findIndex((word, index) => index > 0 && /^-[a-z]*c[a-z]*$/.test(word));
  const isShell = flag > 0 && command.slice(0, flag).some((word) => /(^|\/)(ba|da|a|z)?sh$/.test(word));
  return sleep?.seconds ?? (isShell ? sleepOfScript(command[flag + 1] ?? '') : sleepOf(command));
}

interface Sleeper {
  readonly name: string | undefined;
  readonly path: string;
  readonly seconds: number;
  readonly grace: number;
}

function sleepersIn({ spec, grace }: PodPlan): Sleeper[] {
  if (grace === undefined) return [];
  return (['containers', 'initContainers'] as const).flatMap((list) =>
    (spec?.[list] ?? []).flatMap((container, index) => {
      const seconds = preStopSleep(container);
      const path = `${list}[${index}].lifecycle.preStop`;
      return seconds > 0 && seconds >= grace ? { name: container.name, path, seconds, grace } : [];
    }),
  );
}

export const prestopOutlastsGrace: Rule = {
  id: 'prestop-outlasts-grace',
  summary: 'A preStop sleep that uses up the grace period leaves the container no time to stop.',
  action: 'warn',
  triggers: POD_SPEC_WRITES,
  triggersFor: templateWrites,

  check(request, { workloads, optionsOf }) {
    const { kind, object, oldObject } = request;
    const plan = podPlanOf(request, object, workloads);
    const before = oldObject ? sleepersIn(podPlanOf(request, oldObject, workloads)) : [];
    const isNew = (now: Sleeper): boolean =>
      !before.some(({ name, seconds, grace }) => name === now.name && seconds === now.seconds && grace === now.grace);
    return sleepersIn(plan)
      .filter(isNew)
      .map(({ name, path, seconds, grace }): Problem => {
        const finite = Number.isFinite(seconds);
        const { maxSeconds, warnAboveSeconds } = optionsOf(gracePeriodLimits);
        const orRaise =
          seconds < Math.min(maxSeconds, warnAboveSeconds) ? `, or set ${plan.graceField} above ${seconds}` : '';
        return {
          message:
            `The preStop hook of container ${name} in ${kind} ${targetOf(request)} sleeps ` +
            `${finite ? `${seconds}s` : 'forever'}, but the grace period is ${grace}s. ` +
            'The container gets no time to stop.',
          fix: finite ? `Shorten the sleep${orRaise}.` : 'Limit the sleep.',
          path: `${plan.specPath}.${path}`,
        };
      });
  },
};
