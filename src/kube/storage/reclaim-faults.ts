// What a storage system means when it refuses to delete a disk that no PVC and no VolumeAttachment has any more.

import { anyOf } from '../errors/signs.ts';
import type { Volume } from '../kinds.ts';
import { optionNamesIn } from '../schema/settings.ts';

/** A CSI driver allows one call at a time for each volume. */
export const CALL_RUNS = /operation with the given volume.{0,200}already exists/i;

/** The storage system refuses the driver's key, or has ended its session. */
export const SIGN_IN =
  /NotAuthenticated|session (\w{1,12} ){0,3}(authenticated|expired|invalid)|connecting failed: rados: ret=-13?\b|missing .{1,60} in secrets?\b/i;

/** A sidecar reaches its driver through a socket in their pod. */
export const DRIVER_DOWN =
  /\.sock\W{1,4}connect: |code = Unavailable desc = (error reading from server|transport is closing)/;

const MOUNTS = /mount failed|(failed to|could not|cannot) mount|\bmount\.\w+:|mount error/i;

/** The first that matches is taken. */
const MOUNT_FAULTS = [
  ['mount-unprivileged', /must be superuser|only root can|mount: .{0,200}permission denied/i],
  ['mount-denied', /access denied|permission denied|not permitted/i],
  [
    'mount-options',
    /protocol not supported|NFS version .{0,40}not supported|incorrect mount option|rpc\.statd is not/i,
  ],
  ['mount-no-share', /reason given by server: no such file|mount error\(2\)/i],
  ['mount-unreachable', /timed out|no route|connection refused|unreachable|(failed to|could not) resolve/i],
] as const;

// biome-ignore format: a table reads best with its patterns side by side
const FAULTS = [
  ['call-runs', CALL_RUNS],
  ['driver-down', DRIVER_DOWN],
  ['stale-attachment', /persistentvolume \S{1,260} is still attached to node/],
  ['foreign-id', /(invalid|malformed|(to|cannot|not) (parse|decode)) (the )?(CSI )?volume.?(id|handle)/i],
  ['no-secret', /\bno (secret|credential)s? (\w{1,12} ){0,2}(provided|given|passed)|\b(secrets?|credentials) (map )?(is |are )?(empty|nil|missing)\b/i],
  ['lost-secret', /cannot get credentials for snapshot|error getting secret .{0,600}not found/i],
  ['sign-in', SIGN_IN],
  ['cross-device', /cross-device link|\bEXDEV\b/i],
  // Azure Storage reports a missing role with other codes.
  ['data-plane', /\bAuthorizationFailure\b/],
  ['firewall', /VPC.?Service.?Controls|\b(ip|address)\b.{0,60}\bnot (allowed|authorized)/i],
  ['disk-state', /(incorrect|invalid).?(disk|volume).?stat(us|e)|(disk|volume) status (must be|does not)/i],
  ['staged', /\bto be un(staged|published)|\b(still|is) (staged|published)|\bnot (yet )?un(staged|published)/i],
  ['dependents', anyOf(
    /\b(has|have|having|contains?) (?!no |not |been |failed )([\w(),]{1,20} ){0,3}(snapshots?|clones?|children)\b/,
    /\b(dependent|(with|are) (\d{1,9} )?(existing|active|associated|\d{1,9})) (clone|snapshot)|dependent volume/,
    /\b(snapshots|clones|snapshot\(s\)) (still |are )?(exist|present|associated|depend)|(in use|used) by (\w{1,12} ){0,3}(snapshot|clone)/,
    /rbd: ret=-39\b|clone in.progress|ShareHasSnapshots|SnapshotLeased|(please|must) delete (all |the |its ){0,3}(snapshots|clones)/)],
  ['grouped', anyOf(
    /\b(part|member) of (\w{1,12} ){0,3}(group|replication|relationship)|belongs to (\w{1,12} ){0,3}group/,
    /\b(replication|mirror(ing)?|protection) (is (enabled|active)|relationship|session|pair|policy)/)],
  ['lost-backend', anyOf(
    /missing configuration for cluster|monitor list using clusterID|error fetching configuration for cluster/,
    /(?<!\b(in|on|from) (the )?(storage )?)\b(backend|array|pool|datastore)( [^\s:]{1,80}){0,5} (not found|does not exist|not configured)/)],
  ['exported', /\b(has|have|having|with|existing|associated) (\w{1,20} ){0,3}(exports?|shares)\b|still (exported|mapped)|mapped to/i],
  ['held-open', /(dataset|zvol) is busy|has watchers|rbd .{0,200}still being used|filesystem in use|open logical volume/i],
  ['files-denied', /\b(unlinkat|openfdat|rmdir|rm: cannot remove|(open|remove|rename|lstat|mkdir)(?= \/)) .{0,400}(permission denied|not permitted)/i],
  ['files-open', /\.nfs[\da-f]{8}|\b(unlinkat|rmdir) .{0,400}(directory not empty|resource busy)/i],
  ['full', /no space left|disk quota exceeded|\b(ENOSPC|EDQUOT)\b/i],
  ['dead-mount', /stale (NFS )?file handle|transport endpoint is not connected|input\/output error|read-only file system/i],
  ['no-helper', /create process timeout|\b(helper|clean.?up|delete).?pod\b.{0,200}(time(d )?out|fail)/i],
  ['no-delete', /code = Unimplemented/],
  ['slow', /code = DeadlineExceeded desc = context deadline exceeded\W{0,9}$/],
] as const;

export type ReclaimFault = (typeof MOUNT_FAULTS | typeof FAULTS)[number][0];

/** CSI's DeleteVolume carries no mount options, so a driver that mounts a share to delete it may leave them out. */
export function droppedOptions(text: string, volume?: Volume): string[] {
  const [, given] = /Mounting arguments: (.{0,2000}?)(?:Output:|$)/s.exec(text) ?? [];
  if (given === undefined) return [];
  const used = [...given.matchAll(/-o (\S+)/g)].flatMap(([, options = '']) => optionNamesIn(options));
  const plain = (name: string): string => name.replace(/^nfs/, '');
  return (volume?.accessOptions ?? []).filter((name) => !used.map(plain).includes(plain(name)));
}

export function reclaimFaultIn(text: string, volume?: Volume): ReclaimFault | undefined {
  const first = <T>(rows: readonly (readonly [T, RegExp])[]): T | undefined =>
    rows.find(([, pattern]) => pattern.test(text))?.[0];
  if (!MOUNTS.test(text)) return first<ReclaimFault>(FAULTS);
  const fault = first<ReclaimFault>(MOUNT_FAULTS);
  // No option helps a controller that may not mount at all, and only an address helps one that gets no answer.
  const helps = (option: string): boolean =>
    fault === 'mount-unreachable' ? /^(mount)?(port|proto)$/.test(option) : fault !== 'mount-unprivileged';
  return droppedOptions(text, volume).some(helps) ? 'mount-options' : fault;
}
