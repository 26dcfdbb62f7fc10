// What is derived from a spec to say what holds a pod or a volume in place. None of it can be a secret.

import { isRecord, prune } from '../../util/prune.ts';

type Fields = Record<string, unknown>;

const SETTING_KEY = /^(replicas|replicaCount|(numberOf)?instances|size|count|members)$|pdb|disruptionBudget/i;
const BUDGET_PATH = /(pdb|budget)\w{0,60}\.(enabled?|create|minAvailable|maxUnavailable)$/i;
const MAX_SETTINGS = 20;

/** The replica counts and the switches for evictions in a custom spec: numbers, booleans and one enum. */
export function settingsOf(parent: unknown, path = 'spec', depth = 3): Fields[] {
  const settings = Object.entries(isRecord(parent) ? parent : {}).flatMap(([key, value]) => {
    if (!/^\w+$/.test(key)) return [];
    if (isRecord(value)) return depth > 1 ? settingsOf(value, `${path}.${key}`, depth - 1) : [];
    const isPlain = typeof value === 'number' || typeof value === 'boolean';
    const isSetting = SETTING_KEY.test(key) || BUDGET_PATH.test(`${path}.${key}`);
    const isKept = key === 'evictionStrategy' ? /^[A-Za-z]+$/.test(String(value)) : isPlain && isSetting;
    return isKept ? { path: `${path}.${key}`, value: JSON.stringify(value) } : [];
  });
  return settings.slice(0, MAX_SETTINGS);
}

/** Longhorn keeps a volume attached for as long as any ticket asks for that. Kubernetes' own are not in the way. */
export function ticketsOf(spec: unknown): string[] {
  const tickets = isRecord(spec) && isRecord(spec.attachmentTickets) ? spec.attachmentTickets : {};
  return Object.entries(tickets).flatMap(([id, ticket]) =>
    isRecord(ticket) && ticket.type !== 'csi-attacher' ? `attachment ticket "${id}" of type ${ticket.type}` : [],
  );
}

/** Where Longhorn has attached a volume, or keeps its engine or a replica. A replica is healthy from its first use. */
export function placesOf({ apiVersion, kind, spec }: Fields): Fields[] {
  if (!String(apiVersion).startsWith('longhorn.io/') || !isRecord(spec) || !spec.nodeID) return [];
  const state = spec.failedAt ? 'failed' : spec.healthyAt ? 'healthy' : 'unused';
  // A volume that migrates is attached to two nodes.
  const nodes = kind === 'InstanceManager' ? [] : [spec.nodeID, spec.migrationNodeID].filter(Boolean);
  return nodes.map((node) => ({ node, volume: spec.volumeName, state }));
}

const ACCESS_OPTION = /^((nfs|minor)?vers|sec|xprtsec|tls|iam|(mount)?(proto|port)|(no)?resvport|nolock|domain|seal)$/;

/** Names only, because a mount option may hold a password. */
export function accessOptionsOf({ spec }: Fields): string[] {
  const { mountOptions = [] } = prune(spec, { mountOptions: ['string'] } as const) ?? {};
  // A client tries NFS 4 by itself.
  return optionNamesIn(mountOptions.join(',').replace(/\b(nfs)?vers=4[.\d]*/g, '')).filter((name) =>
    ACCESS_OPTION.test(name),
  );
}

export function optionNamesIn(options: string): string[] {
  return options.split(',').map((option) => option.replace(/=.*/s, '').trim());
}

/** Whole words only, and none that is the value of a flag. */
const HOOK_WORDS = ['quorum', 'await|drain|decommission|rebalance|failover|wait[_-]'].map(
  (stem) => new RegExp(`(?<![\\w=:.-])[a-z_-]{0,40}(${stem})[a-z_-]{0,40}(?![\\w=-])`),
);
const HOOKED = [{ name: 'string', lifecycle: { preStop: { exec: { command: ['string'] } } } }] as const;
/** A file that is run, and not the value of a flag or a part of a URL. */
const SCRIPT = new RegExp(
  String.raw`(?:^|[;&|]|\b(?:(?:ba|a|da)?sh|python3?|exec|source|timeout \w{1,6})(?: -[a-z]{1,4}){0,3} )[\s"']{0,20}` +
    String.raw`([\w./-]{1,200}\.(?:sh|bash|py)|/[\w./-]{0,200}(?:pre[_-]?stop|shutdown|hook)[\w/-]{0,40})` +
    String.raw`(?![^\s"';&|])`,
  'i',
);

/** For a Terminating pod, the one word of each preStop command that says what it waits for, and the script it runs. */
export function hookWaitsOf({ metadata, spec }: Fields): Fields[] {
  if (!isRecord(metadata) || !metadata.deletionTimestamp) return [];
  const { containers = [], initContainers = [] } = prune(spec, { containers: HOOKED, initContainers: HOOKED }) ?? {};
  return [...containers, ...initContainers].flatMap(({ name, lifecycle }) => {
    const command = lifecycle?.preStop?.exec?.command?.join(' ') ?? '';
    const script = SCRIPT.exec(command)?.[1];
    const word = HOOK_WORDS.map((pattern) => pattern.exec(command.replace(script ?? '', ''))?.[0]).find(Boolean);
    return word || script ? { container: name, word, script } : [];
  });
}
