// Whether an NFS server answers, from the node's sockets. Asking the mount itself would hang.
import { isIP, SocketAddress } from 'node:net';
import { memoize } from '../util/collections.ts';
import type { Host } from './host.ts';

const ESTABLISHED = '01';
const SYN_SENT = '02';
/** A healthy connection loses a packet now and then, but not this many in a row. */
const MAX_RETRANSMITS = 3;
const SOCKET_LINE = /^ *\d+: ([0-9A-F]+):\w+ ([0-9A-F]{8}|[0-9A-F]{32}):([0-9A-F]{4}) (\w\w) \S+ \S+ (\w+)/gm;

interface Socket {
  readonly from: string;
  readonly address: string;
  readonly port: number;
  readonly answered: boolean;
}

function canonical(address: string): string {
  return isIP(address) === 6 ? new SocketAddress({ address, family: 'ipv6' }).address : address;
}

/** The kernel prints each 32-bit word of an address in the machine's own byte order. */
function addressIn(hex: string): string {
  const bytes = Buffer.from(hex, 'hex').swap32();
  return bytes.length === 4 ? bytes.join('.') : canonical(bytes.toString('hex').replace(/(.{4})(?!$)/g, '$1:'));
}

function parseSockets(text: string): Socket[] {
  return [...text.matchAll(SOCKET_LINE)]
    .filter(([, , , , state]) => state === ESTABLISHED || state === SYN_SENT)
    .map(([, from = '', address = '', port = '', state, retransmits = '']) => ({
      from: from.length === address.length ? addressIn(from) : '',
      address: addressIn(address),
      port: Number.parseInt(port, 16),
      answered: state === ESTABLISHED && Number.parseInt(retransmits, 16) < MAX_RETRANSMITS,
    }));
}

/** Takes a mount's options. A server that refuses connections leaves no socket at all. */
export type NfsConnection = (options: string) => 'established' | 'unanswered' | 'none' | undefined;

/** `podPids` gives one process of each pod. It is called only if the host has no socket to a server. */
export function nfsConnections(host: Host, podPids: () => readonly number[]): NfsConnection {
  const hostTable = memoize((name): Socket[] | undefined => {
    const text = host.text(`proc/1/net/${name}`);
    // A table with no sockets still has its heading.
    if (!text) host.gap('mounts', `the host's sockets, in /proc/1/net/${name}, could not be read`);
    return text ? parseSockets(text) : undefined;
  });
  // A CSI driver without hostNetwork mounts from its own pod, and the socket stays in that pod's network.
  const podTable = memoize((name) =>
    podPids().flatMap((pid) => parseSockets(host.text(`proc/${pid}/net/${name}`) ?? '')),
  );

  return (options) => {
    const option = (name: string): string => new RegExp(`(?:^|,)${name}=([^,]*)`).exec(options)?.[1] ?? '';
    const [address, port] = [canonical(option('addr')), Number(option('port')) || 2049];
    if (!isIP(address) || !option('proto').startsWith('tcp')) return undefined;
    const name = isIP(address) === 6 ? 'tcp6' : 'tcp';
    const table = hostTable(name);
    if (!table) return undefined;
    const toServer = (socket: Socket): boolean => socket.address === address && socket.port === port;
    const client = canonical(option('clientaddr'));
    const sockets =
      table.some(toServer) || !client
        ? table.filter(toServer)
        : podTable(name).filter((socket) => toServer(socket) && socket.from === client);
    if (sockets.length === 0) return 'none';
    return sockets.some(({ answered }) => answered) ? 'established' : 'unanswered';
  };
}
