import { pollFiles } from '../files/poll.ts';
import type { Mode } from '../rules/finding.ts';
import { systemClock } from '../util/clock.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { parsePolicy, readPolicyTexts } from './load.ts';
import { Policy } from './policy.ts';

export interface PolicyFlags {
  readonly policy?: string | undefined;
  readonly mode?: Mode | undefined;
}

function announce(policy: Policy, message: string, log: Logger): void {
  log.info({ mode: policy.base.mode, digest: policy.digest }, message);
  for (const warning of policy.warnings) log.warn({}, warning);
  for (const { match, reason, expires } of policy.expiredOverrides(systemClock.now()))
    log.warn({ match, reason, expires }, 'an override has expired');
}

/** The policy in force in a long-running process. A change that is not valid leaves the last good one in force. */
export class PolicyStore {
  current: Policy;
  rejection: string | undefined;
  readonly reloads = { accepted: 0, rejected: 0 };

  private constructor(policy: Policy) {
    this.current = policy;
  }

  /** Rejects if the policy is not valid: at start-up there is no good one to fall back on. */
  static async open({ policy: path, mode }: PolicyFlags, log: Logger): Promise<PolicyStore> {
    if (path === undefined) return new PolicyStore(new Policy({}, mode));
    const initial = readPolicyTexts(path);
    const store = new PolicyStore(await parsePolicy(initial, path, mode));
    announce(store.current, 'policy loaded', log);
    pollFiles({
      initial,
      read: () => readPolicyTexts(path),
      async onChange(texts) {
        store.current = await parsePolicy(texts, path, mode);
        store.rejection = undefined;
        store.reloads.accepted++;
        announce(store.current, 'policy reloaded', log);
      },
      onError(error) {
        store.rejection = messageOf(error);
        store.reloads.rejected++;
        const { digest } = store.current;
        log.error({ error: store.rejection, digest }, 'policy rejected; the last good one stays in force');
      },
    });
    return store;
  }
}
