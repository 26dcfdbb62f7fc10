// What operators expect of a person when their PDB refuses an eviction. Each undoes a direct edit of that PDB.

import type { Pod } from '../kube/kinds.ts';

export interface EvictionRow {
  /** A label of the pod, and its value if that matters. */
  readonly label: readonly [string, RegExp?];
  /** The safe way to move the pod. */
  readonly move: string;
  /** Completes "Or, if you can accept the outage, ...". */
  readonly otherwise?: string;
  /** Why the operator may keep the PDB short once a drain has evicted one pod of a node, and what to do then. */
  readonly ifShort?: { readonly cause: string; readonly fix: string };
  /** More replicas let the operator move the pod, if there is only one. */
  readonly needsReplica?: boolean;
}

const EVICTIONS: readonly EvictionRow[] = [
  {
    label: ['longhorn.io/component', /^instance-manager$/],
    move:
      'Longhorn keeps this PDB while the node has an attached volume, or the last healthy replica of one. ' +
      "In Longhorn, detach the volumes that no pod uses, and request the eviction of the node's replicas.",
    otherwise: "change Longhorn's node-drain-policy setting. The node may hold the only copy of a volume",
  },
  {
    label: ['app', /^rook-ceph-mon$/],
    move: 'Rook lets one monitor go at a time. Run "ceph status", and wait until all monitors are in the quorum.',
  },
  {
    label: ['app', /^rook-ceph-osd$/],
    move:
      'Rook allows the eviction only when Ceph is healthy. Run "ceph status", bring back or purge any OSD that is ' +
      'down, and wait until the monitors have a quorum and every placement group is active+clean. ' +
      'If they are already, Rook has missed the drain or lifted the wrong PDB: upgrade or restart it, and drain no other node.',
    ifShort: {
      cause: "Rook lets a node's other OSDs go only once Ceph reports degraded placement groups.",
      fix:
        'Run "ceph osd df". If the OSD that is down holds no placement groups, upgrade Rook, ' +
        'or bring that OSD back and give it some. If it holds some, read why Rook waits in the log of its operator.',
    },
  },
  {
    label: ['cnpg.io/cluster'],
    move:
      'CloudNativePG switches the primary over when a replica is Ready on a node that is not cordoned. ' +
      'Get such a replica, or promote one with "kubectl cnpg promote".',
    otherwise: 'set spec.enablePDB to false on the Cluster',
    needsReplica: true,
  },
  {
    label: ['spilo-role'],
    move: 'The PDB protects the primary. Switch over to a replica on another node with "patronictl switchover".',
    otherwise: "set enable_pod_disruption_budget to false in the operator's configuration",
    needsReplica: true,
  },
  {
    label: ['strimzi.io/cluster'],
    move:
      'Let Strimzi move the pod: annotate it with strimzi.io/manual-rolling-update=true, as the Drain Cleaner does. ' +
      'Strimzi waits while a partition would fall below min.insync.replicas.',
    otherwise: 'raise template.podDisruptionBudget.maxUnavailable on the Kafka object',
  },
  {
    label: ['elasticsearch.k8s.elastic.co/cluster-name'],
    move:
      'ECK allows an eviction only when the Elasticsearch cluster is green and has more than one node of each role. ' +
      'Assign the unassigned shards, or add a node.',
    otherwise: 'set spec.podDisruptionBudget to {} on the Elasticsearch object',
  },
  {
    label: ['agones.dev/role', /^gameserver$/],
    move:
      'Agones protects a game server until it shuts down. Let its session end. ' +
      'If the state of its GameServer is Ready, not Allocated, delete the GameServer, and its Fleet starts another.',
    otherwise: "set eviction.safe to Always in the Fleet's template, for the game servers that start from then on",
  },
  {
    label: ['name', /^portworx$/],
    move:
      'Portworx keeps its quorum by letting few storage nodes go at a time. ' +
      'Run "pxctl status", and bring back any node that is offline.',
  },
  {
    label: ['kubevirt.io', /^virt-launcher$/],
    move:
      'KubeVirt frees the pod by live-migrating the VM. ' +
      'Read why its VirtualMachineInstanceMigration does not finish, ' +
      'and fix that. Another node must fit the VM.',
    otherwise: 'stop the VM, and start it again on another node',
  },
];

/** These webhooks receive every eviction, and let those of other pods pass. */
export const GUARDS_ONLY_OWN_PODS = /kubevirt|strimzi|rollout-operator|zeebe|percona|aerospike/;

export function evictionRowOf({ metadata: { labels = {} } }: Pod): EvictionRow | undefined {
  return EVICTIONS.find(({ label: [key, value = /^/] }) => Object.hasOwn(labels, key) && value.test(labels[key] ?? ''));
}
