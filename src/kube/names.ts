// The names that graceguard puts on a cluster. Programs depend on them, so they never change.

export const ANNOTATIONS = {
  allow: 'graceguard.dev/allow',
  allowUntil: 'graceguard.dev/allow-until',
  allowReason: 'graceguard.dev/allow-reason',
  hold: 'graceguard.dev/hold',
  incidents: 'graceguard.dev/incidents',
  rebootPlanned: 'graceguard.dev/reboot-planned',
  receipt: 'graceguard.dev/receipt',
  recovery: 'graceguard.dev/recovery',
  risks: 'graceguard.dev/risks',
  rotate: 'graceguard.dev/rotate',
  saved: 'graceguard.dev/saved',
  selfManaged: 'graceguard.dev/self-managed',
  stuckAfter: 'graceguard.dev/stuck-after',
} as const;

export const CONFIGURATION_NAME = 'graceguard';
export const HISTORY_CONFIG_MAP = 'graceguard-history';
export const WATCHDOG_LEASE = 'graceguard-watchdog';
export const VALIDATING_WEBHOOK = 'validate.graceguard.dev';
export const MUTATING_WEBHOOK = 'mutate.graceguard.dev';
