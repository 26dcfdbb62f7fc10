// Finalizers that must not be removed by hand, and the objects that they wait for.
import { BlockList, isIPv6 } from 'node:net';
import { qualifiedResource } from '../../kube/discovery.ts';
import {
  type Claim,
  isKind,
  type KubeObject,
  kindKey,
  nameOf,
  type ObjectOf,
  type ResourceType,
} from '../../kube/kinds.ts';
import { type ClusterView, itemsIn, type ListLookup } from '../../kube/view.ts';
import { unlessThrown } from '../../util/errors.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { servedType } from '../objects/references.ts';

export interface Protection {
  /** Completes "Removing it ...". */
  readonly cost: string;
  /** The finalizer stays while these exist, or while they use the object. */
  readonly waitsFor: readonly KubeObject[];
  /** Set if `waitsFor` may be incomplete: what could not be read, and why. */
  readonly unread?: string | undefined;
}

type Users = Omit<Protection, 'cost'>;

function unreadAmong(what: string, lists: readonly ListLookup<KubeObject>[]): string | undefined {
  const unknown = lists.find((list) => list.state === 'unknown');
  return unknown && `${what} (${unknown.reason})`;
}

async function instancesOf(type: ResourceType, namespace: string | undefined, view: ClusterView): Promise<Users> {
  if (!(await servedType(kindKey(type), view))) {
    // Discovery can fail, and a file can leave a kind out. Only a missing CRD proves that no instance exists.
    const crd = await view.get('CustomResourceDefinition', qualifiedResource(type));
    if (crd.state === 'absent' && crd.proven) return { waitsFor: [] };
  }
  const list = await view.list(type, { namespace });
  return { waitsFor: itemsIn(list), unread: unreadAmong(qualifiedResource(type), [list]) };
}

function familyOfAddress(address: string): 'ipv4' | 'ipv6' {
  return isIPv6(address) ? 'ipv6' : 'ipv4';
}

function rangesOf(serviceCidrs: readonly ObjectOf<'ServiceCIDR'>[]): BlockList {
  const ranges = new BlockList();
  for (const cidr of serviceCidrs.flatMap(({ spec }) => spec?.cidrs ?? [])) {
    const [address = '', prefix] = cidr.split('/');
    // A file may hold a range that the API server would refuse. Such a range has no address in it.
    unlessThrown(() => ranges.addSubnet(address, Number(prefix), familyOfAddress(address)));
  }
  return ranges;
}

/** Kubernetes keeps a ServiceCIDR while it has an address that no other ServiceCIDR covers. */
async function addressesIn(serviceCidr: ObjectOf<'ServiceCIDR'>, view: ClusterView): Promise<Users> {
  const [addresses, all] = await Promise.all([view.list('IPAddress'), view.list('ServiceCIDR')]);
  const own = rangesOf([serviceCidr]);
  const others = rangesOf(itemsIn(all).filter((each) => nameOf(each) !== nameOf(serviceCidr)));
  const needsIt = (address: string): boolean =>
    own.check(address, familyOfAddress(address)) && !others.check(address, familyOfAddress(address));
  return {
    waitsFor: itemsIn(addresses).filter((each) => needsIt(nameOf(each))),
    unread: unreadAmong('IPAddresses', [addresses]),
  };
}

async function usersOfAttributesClass(name: string, view: ClusterView): Promise<Users> {
  const [claims, volumes] = await Promise.all([view.list('PersistentVolumeClaim'), view.list('PersistentVolume')]);
  const usesIt = ({ spec, status }: Claim): boolean =>
    [
      spec?.volumeAttributesClassName,
      status?.currentVolumeAttributesClassName,
      status?.modifyVolumeStatus?.targetVolumeAttributesClassName,
    ].includes(name);
  return {
    waitsFor: [
      ...itemsIn(claims).filter(usesIt),
      ...itemsIn(volumes).filter(({ spec }) => spec?.volumeAttributesClassName === name),
    ],
    unread: unreadAmong('PVCs and PVs', [claims, volumes]),
  };
}

async function usersOf(object: KubeObject, view: ClusterView): Promise<Users> {
  if (isKind(object, 'ServiceCIDR')) return addressesIn(object, view);
  const isAttributesClass = kindKey(object) === 'VolumeAttributesClass.storage.k8s.io';
  return isAttributesClass ? usersOfAttributesClass(nameOf(object), view) : { waitsFor: [] };
}

/** Undefined if nothing is known against removing this finalizer from this object now. */
export async function protectionOf(
  object: KubeObject,
  finalizer: string,
  view: ClusterView,
): Promise<Protection | undefined> {
  const row = finalizerRowOf(finalizer);
  if (row?.never) return { cost: row.cost, ...(await usersOf(object, view)) };
  if (!row?.whileExists) return undefined;
  const { waitsFor, unread } = await instancesOf(row.whileExists, object.metadata.namespace, view);
  return waitsFor.length > 0 || unread ? { cost: row.cost, waitsFor, unread } : undefined;
}
