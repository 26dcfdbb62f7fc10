// The errors of plugins, runtimes and storage that have a known repair. The first match wins. It reads nothing.

import { anyOf } from '../../kube/errors/signs.ts';

const NETWORK_FAULTS = {
  /** The runtime fails before it calls the plugin, or after the plugin has answered. */
  checkpoint: /could not retrieve port mappings|checkpoint is (not found|corrupted)/,
  namespace: /failed to (remove network namespace|check network namespace closed)/,
  /** The runtime has lost the sandbox's namespace, as after a reboot, and passes no path for it. */
  'no-namespace': /(netns( path)?|Statfs) \\*"\\*"|netns pinned at :/,
  /** Calico says "connection is unauthorized" of an RBAC refusal too. */
  credentials: anyOf(
    /Unauthorized(?!.{0,600}is forbidden)|token (has |is )?expired|asked for the client to provide credentials/,
    /certificate has expired|signed by unknown authority/,
  ),
  'standard-binary':
    /failed to find plugin \W{1,8}(loopback|portmap|bandwidth|bridge|host-local|firewall|tuning|macvlan)\b/,
  kind: /could not find the requested resource|no matches for kind/,
  binary:
    /failed to find plugin|exec format error|text file busy|GLIBC_\S{1,20} not found|cni\/bin\S{1,80} (no such|perm)/,
  config: anyOf(
    /cni (plugin not initialized|config uninitialized)|no CNI configuration file|subnet\.env|calico\/nodename/,
    /kubeconfig\S{0,20} no such file/,
  ),
  version: /incompatible CNI versions|unsupported CNI result version|does not support config version/,
  'packet-filter':
    /can't initialize (ip6?|nf)tables|need to insmod|ip6?tables.{0,200}(incompatible|not found in \$PATH)/,
  // A plugin that dies prints nothing, which the runtime then fails to parse.
  'saved-state':
    /(?<!diagnostic message \W{2,9})unexpected end of JSON input|invalid character '\\{0,8}x00'|cached result/,
  lock: /(locking|lock) (the )?(store|file)|(acquire|acquiring|get) (\w{1,20} ){0,2}lock|Store is (already )?locked/i,
  killed: /signal: killed|netplugin failed (with no error message|but error parsing)|(dummy|unix)\/\S{1,80} EOF/,
  'api-service': /dial tcp (\d{1,3}\.){3}1:443: (i\/o timeout|connect: )/,
  definition: /network-attachment-definition.{0,200} not found|cannot find a network-attachment-definition/,
  'no-address': anyOf(
    /no (more )?(free|available) (IP|address|block)|no IP(s| addresses)? (are )?available|range is full/,
    /failed to assign an IP|(IP|address|pool|subnet).{0,40} exhausted|InsufficientFreeAddresses|NoAvailableAddress/,
  ),
  'address-held': /\b(IP|address)\b.{0,60} already (allocated|assigned|in use|reserved)|has been allocated to/i,
  bridge: /already has an IP address different from/,
};

/** A sandbox can fail before the network plugin is called. */
const SANDBOX_FAULTS = {
  'name-held': /failed to reserve sandbox name|name is reserved|container name \S{1,300} is already in use/,
  image: /(get|pull|pulling) (the )?(sandbox |pause )?image/,
  handler:
    /no runtime for \S{1,80} is configured|RuntimeHandler \S{1,80} not supported|RuntimeClass \S{1,80} not found/i,
  exhausted: /no space left on device|too many open files|cannot allocate memory|resource temporarily unavailable/i,
};

const MOUNT_FAULTS = {
  unregistered: /not found in the list of registered CSI drivers|csi\.sock\W{1,4}connect: /,
  'dead-daemon': /transport endpoint is not connected|software caused connection abort|mkdir \S{1,400} file exists/i,
  damaged: /UNEXPECTED INCONSISTENCY|fsck\W? found errors|Structure needs cleaning|can't read superblock/i,
  'dead-server': /stale (NFS )?file handle|host is down|input\/output error/i,
  'call-hangs': /operation (with the given .* )?already (exists|in progress)|operation pending/i,
  'other-mounts': /still mounted by other references/,
  claimed: /already mounted or mount point busy|apparently in use by the system/,
  busy: /(target|device) is busy|device or resource busy/i,
  'not-mounted':
    /u(n)?mount.{0,800}(not mounted|Invalid argument|not a mount ?point|no mount point specified)|(volume|path) (is )?not mounted/i,
  'not-empty': /directory not empty/i,
  'other-node': /is still being used|already (mounted|published|staged) (on|to|by) (another|a different) node/i,
  'no-client': /might need a \/sbin\/mount|unknown filesystem type|Module \w{1,30} not found|rpc\.statd is not running/,
  'wrong-type': /wrong fs type|duplicate UUID/,
  'no-export': /access denied by server|reason given by server/,
  'no-server':
    /mount(\.nfs4?| error).{0,200}(timed out|refused|No route|resolve (server|address))|no mds server is up/i,
  'no-device':
    /(find|get) (the )?(device|disk by lun)|no device (path )?found|device \S{1,200} (not found|does not exist)/i,
  'not-staged': /staging (target )?path .{0,300}(not a mount ?point|not mounted|no longer valid|does not exist)/i,
  'state-file': /vol_data\.json/,
  ownership: /applyFSGroup failed|Setting volume ownership/,
};

const MACHINE = '(?:node|instance|vm|virtual ?machine|server|host|droplet|linode)(?: ?id)?';

const ATTACH_FAULTS = {
  /** The driver's ID for a node comes from its CSINode, which the kubelet writes when the node plugin registers. */
  'node-unknown': anyOf(
    /CSINode \S{1,260} does not contain driver|csinodes?[\w.]{0,20} \S{1,260} not found|no NodeID annotation/,
    new RegExp(`\\b${MACHINE}(?: [^\\s:]{1,260})? (?:was |is )?(?:not found|does not exist|not registered)`),
    new RegExp(`(?:not|n't|failed to|unable to) find (?:the )?${MACHINE}\\b|(?:Node|Instance|VM)(?:ID\\.)?NotFound`),
    /\bnodes?\.[\w.]{1,60} \S{1,260} not found/,
  ),
  'pv-deleted': /PersistentVolume \S{1,260} is marked for deletion/,
  zone: /ZoneMismatch|not in the same (availability )?zone|(different|another) (availability )?zone/i,
  slots: /^(?!.*(rate|request|deadline)).*(limit|maximum number|too many|exceed)/i,
  elsewhere: /already attached|attached to (another|a different)|Multi-Attach/i,
};

export type NetworkFault = keyof typeof NETWORK_FAULTS;
export type SandboxFault = keyof typeof SANDBOX_FAULTS;
export type MountFault = keyof typeof MOUNT_FAULTS;
export type AttachFault = keyof typeof ATTACH_FAULTS;

function finderOf<F extends string>(faults: Readonly<Record<F, RegExp>>): (message: string) => F | undefined {
  return (message) => (Object.keys(faults) as F[]).find((fault) => faults[fault].test(message.slice(0, 4000)));
}

export const networkFaultIn = finderOf(NETWORK_FAULTS);
export const sandboxFaultIn = finderOf(SANDBOX_FAULTS);
export const mountFaultIn = finderOf(MOUNT_FAULTS);
export const attachFaultIn = finderOf(ATTACH_FAULTS);

/** The runtime cannot remove a mount point that another mount namespace still has. */
export function isBusyMount(message: string): boolean {
  return /(netns|unlinkat|remove|unmount).{0,400}device (or resource|is) busy/i.test(message);
}

export function isRuntimeFault(fault: NetworkFault | undefined): boolean {
  return fault === 'checkpoint' || fault === 'namespace' || fault === 'no-namespace';
}

/** The innermost plugin that an error names. Multus quotes the error of the plugin that it delegates to. */
export function networkPluginIn(message: string): string | undefined {
  const typed = [...message.matchAll(/plugin type=[\\"]*([\w.-]+)/g)].at(-1)?.[1];
  // An older runtime gives no type, but the plugin's own words or its network's name may. A pod's name could be anything.
  const words = message.replace(/(?<!\bnetwork \\{0,3})"[^"\s]*"|\[[^\]\s]*\]/g, '');
  return typed ?? /\b(multus|calico|cilium|flannel|weave|antrea|kube-ovn)\b/i.exec(words)?.[1]?.toLowerCase();
}

/** These plugins only make an interface, and leave its address to another. */
const USES_IPAM = /multus|delegate|macvlan|ipvlan|sriov|host-device|type=\W{0,8}(bridge|ptp)/i;
const ABOUT_ADDRESS = /whereabouts|(deallocat|releas)(e|ing) (the )?(IP|address)|reserved IP|\bipam\b|ExecDel/i;

/** The plugin whose error another only passes on. For a chain of plugins, Multus gives only the network's name. */
export function delegateIn(message: string): string | undefined {
  if (USES_IPAM.test(message) && ABOUT_ADDRESS.test(message) && !/calico|cilium|aws-cni|antrea|ovn/.test(message))
    return "the network's IPAM plugin (its ipam.type, such as Whereabouts)";
  const call = [...message.matchAll(/error invoking (Delegate|Conflist)(?:Add|Del) - [\\"]*([\w./-]+)/g)].at(-1);
  if (!call || /plugin type=/.test(message.slice(call.index))) return undefined;
  return call[1] === 'Delegate' ? `CNI plugin ${call[2]}` : `a CNI plugin of network ${call[2]}`;
}

/** A line in which a driver says that it has nothing to unmount. */
export function isForgottenVolume(line: string): boolean {
  return /volume.{0,200}(not (present|found|known|tracked)|does not exist)|unknown volume|no record of/i.test(line);
}

const TIMEOUT = anyOf(
  /(deadline ?exceeded|context canceled|(?<!connection |i\/o )time(d )?out( after [\w. ]{1,20})?)\W{0,9}$/,
  /(timed out waiting for .{0,300}|stream terminated.{0,60})$/,
);

/** A caller that gave up, or that found an earlier call still running. Only the driver's log has the reason. */
export function isTimeout(message: string): boolean {
  return TIMEOUT.test(message) || mountFaultIn(message) === 'call-hangs';
}

/** A line that begins an unmount, and does not end one. */
export function isOpenUnmount(line: string): boolean {
  return (
    /unpublish|unstage|u(n)?mounting/i.test(line) &&
    !/succe|finish|complet|respon|done|(unmount|unpublish|unstag)ed/i.test(line)
  );
}
