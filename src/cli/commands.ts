import type { Command } from 'commander';

/** Every command, in the order of the help. Each is loaded on demand, so that none pays for another's dependencies. */
const COMMANDS: Readonly<Record<string, () => Promise<{ register(program: Command): void }>>> = {
  why: () => import('./inquiries/why.ts'),
  dump: () => import('./inquiries/dump.ts'),
  impact: () => import('./inquiries/impact.ts'),
  resolve: () => import('./operations/resolve.ts'),
  recover: () => import('./operations/recover.ts'),
  teardown: () => import('./operations/teardown.ts'),
  restore: () => import('./operations/restore.ts'),
  check: () => import('./policy/check.ts'),
  audit: () => import('./policy/audit.ts'),
  test: () => import('./policy/test.ts'),
  report: () => import('./policy/report.ts'),
  serve: () => import('./daemons/serve.ts'),
  watchdog: () => import('./daemons/watchdog.ts'),
  inspect: () => import('./inquiries/inspect.ts'),
  agent: () => import('./daemons/agent.ts'),
  'webhook-config': () => import('./policy/webhook-config.ts'),
  'admission-policy': () => import('./policy/admission-policy.ts'),
  doctor: () => import('./daemons/doctor.ts'),
};

export const COMMAND_NAMES: readonly string[] = Object.keys(COMMANDS);

export async function loadCommands(program: Command, names = COMMAND_NAMES): Promise<void> {
  const wanted = names.filter((name) => !program.commands.some((command) => command.name() === name));
  for (const module of await Promise.all(wanted.map((name) => COMMANDS[name]?.()))) module?.register(program);
}
