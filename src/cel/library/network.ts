// IP addresses and CIDRs.
import { isIP } from 'node:net';
import { spend } from '../cost.ts';
import { orInvalid } from '../values.ts';
import type { Library } from './overload.ts';

interface Address {
  /** Its canonical text. */
  readonly identity: string;
  readonly bits: bigint;
  readonly width: number;
}

interface Network {
  readonly identity: string;
  readonly address: Address;
  readonly length: number;
}

const canonicalV6 = (text: string): string => new URL(`http://[${text}]`).hostname.slice(1, -1);

function addressOf(bits: bigint, width: number): Address {
  spend(200);
  const digits = bits.toString(16).padStart(width / 4, '0');
  const identity =
    width === 32 ? Buffer.from(digits, 'hex').join('.') : canonicalV6(digits.replace(/.{4}(?!$)/g, '$&:'));
  return { identity, bits, width };
}

/** Kubernetes refuses a zone, and an IPv4 address that is mapped into IPv6. */
function parseAddress(text: string): Address | undefined {
  spend(100);
  const family = text.includes('%') ? 0 : isIP(text);
  if (family === 4) return addressOf(BigInt(`0x${Buffer.from(text.split('.').map(Number)).toString('hex')}`), 32);
  if (family !== 6) return undefined;
  const [head = '', tail = ''] = canonicalV6(text)
    .split('::')
    .map((part) => part.replace(/(\w+):?/g, (_, group) => group.padStart(4, '0')));
  const bits = BigInt(`0x${head}${tail.padStart(32 - head.length, '0')}`);
  return bits >> 32n === 0xffffn ? undefined : addressOf(bits, 128);
}

function networkOf(address: Address, length: number): Network {
  return { identity: `${address.identity}/${length}`, address, length };
}

function parseNetwork(text: string): Network | undefined {
  const [, given = '', length] = /^([^/]+)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const address = parseAddress(given);
  return address && Number(length) <= address.width ? networkOf(address, Number(length)) : undefined;
}

const ip = (text: string): Address => orInvalid(parseAddress(text), 'IP address');
const cidr = (text: string): Network => orInvalid(parseNetwork(text), 'CIDR');

function masked({ bits, width }: Address, length: number): bigint {
  const hostBits = BigInt(width - length);
  return (bits >> hostBits) << hostBits;
}

function contains({ address, length }: Network, other: Address): boolean {
  return address.width === other.width && masked(address, length) === masked(other, length);
}

function containsNetwork(outer: Network, inner: Network): boolean {
  return outer.length <= inner.length && contains(outer, inner.address);
}

function isIn(address: Address, ...networks: string[]): boolean {
  return networks.some((network) => contains(cidr(network), address));
}

const LOOPBACK = ['127.0.0.0/8', '::1/128'];
const LINK_LOCAL = ['169.254.0.0/16', 'fe80::/10'];
const MULTICAST_AND_BROADCAST = ['224.0.0.0/4', 'ff00::/8', '255.255.255.255/32'];

export const NETWORK: Library = {
  'ip(string): ip': ip,
  'isIP(string): bool': (text: string) => parseAddress(text) !== undefined,
  'ip::isCanonical(string): bool': (text: string) => ip(text).identity === text,
  'string(ip): string': ({ identity }: Address) => identity,
  'ip.family(): int': ({ width }: Address) => (width === 32 ? 4 : 6),
  'ip.isUnspecified(): bool': ({ bits }: Address) => bits === 0n,
  'ip.isLoopback(): bool': (address: Address) => isIn(address, ...LOOPBACK),
  'ip.isLinkLocalUnicast(): bool': (address: Address) => isIn(address, ...LINK_LOCAL),
  'ip.isLinkLocalMulticast(): bool': ({ identity }: Address) => /^(224\.0\.0\.|ff.2:)/.test(identity),
  'ip.isGlobalUnicast(): bool': (address: Address) =>
    address.bits !== 0n && !isIn(address, ...LOOPBACK, ...LINK_LOCAL, ...MULTICAST_AND_BROADCAST),

  'cidr(string): cidr': cidr,
  'isCIDR(string): bool': (text: string) => parseNetwork(text) !== undefined,
  'string(cidr): string': ({ identity }: Network) => identity,
  'cidr.ip(): ip': ({ address }: Network) => address,
  'cidr.prefixLength(): int': ({ length }: Network) => length,
  'cidr.masked(): cidr': ({ address, length }: Network) =>
    networkOf(addressOf(masked(address, length), address.width), length),
  'cidr.containsIP(ip): bool': contains,
  'cidr.containsIP(string): bool': (network: Network, text: string) => contains(network, ip(text)),
  'cidr.containsCIDR(cidr): bool': containsNetwork,
  'cidr.containsCIDR(string): bool': (network: Network, text: string) => containsNetwork(network, cidr(text)),
};
