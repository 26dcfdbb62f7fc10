// Operators of databases.
import type { Row } from './row.ts';

export const DATABASES: readonly Row[] = [
  {
    name: /^percona\.com\/delete-.*(pvc|ssl|backups?|pitr-chunks)$/,
    owner: "Percona's operator",
    runsAs: '',
    cost: 'keeps the PVCs, certificates or backups that the operator would destroy',
  },
  {
    name: /^cnpg\.io\/delete(Database|Publication|Subscription|Role)$/,
    owner: 'CloudNativePG',
    runsAs: '',
    cost: 'leaves the database, role, publication or subscription in PostgreSQL',
    wayOut:
      'To keep it in PostgreSQL and finish, set its reclaim policy to retain, such as spec.databaseReclaimPolicy ' +
      "on a Database. The Cluster's primary pod does this cleanup, so it must be running.",
  },
  {
    name: /^postgres-operator\.crunchydata\.com\/finalizer$/,
    owner: "Crunchy Data's Postgres operator",
    runsAs: '',
    cost: 'stops the instances in any order, which can cause a failover or an unclean shutdown',
  },
  {
    name: /^(database|user|grant)\.k8s\.mariadb\.com\/finalizer$/,
    owner: 'the MariaDB operator',
    runsAs: 'mariadb-operator',
    cost: 'leaves the database, user or grant in MariaDB',
    wayOut:
      'To keep it in MariaDB and finish, set spec.cleanupPolicy: Skip. Even then, the operator must be able to ' +
      'connect to that MariaDB, unless the MariaDB object is deleted too.',
  },
  {
    name: /^mongodbatlas\/finalizer$/,
    owner: 'the MongoDB Atlas operator',
    runsAs: '',
    cost: 'leaves the resource in Atlas, where it may still cost money',
    wayOut: 'To keep the resource in Atlas and finish, add the annotation mongodb.com/atlas-resource-policy: keep.',
  },
  {
    name: /^cluster\.kubeblocks\.io\/finalizer$/,
    owner: 'KubeBlocks',
    runsAs: '',
    cost: "skips the cleanup of the database's components, PVCs and backups",
    wayOut:
      'A Cluster is not deleted while spec.terminationPolicy is DoNotTerminate. Only if you want to destroy the ' +
      'database and its PVCs, set it to Delete. WipeOut destroys its backups too.',
  },
  {
    name: /^component\.kubeblocks\.io\/finalizer$/,
    owner: 'KubeBlocks',
    runsAs: '',
    cost: "skips the component's preTerminate action and cleanup",
    wayOut:
      "If a Component's preTerminate action fails, annotate the Component with " +
      'apps.kubeblocks.io/skip-pre-terminate=true. Its pods and PVCs are then deleted without that action, which ' +
      "may be what moves a shard's data away.",
  },
  {
    name: /^dataprotection\.kubeblocks\.io\/finalizer$/,
    owner: "KubeBlocks' data protection controller",
    runsAs: 'dataprotection',
    cost: "can leave a backup's files in its repository",
    wayOut:
      "A Backup keeps this finalizer while spec.deletionPolicy is Retain. Only if you want to destroy the backup's " +
      'files, set it to Delete.',
  },
  {
    name: /^percona\.com\/delete-\w+-pods-in-order$/,
    owner: "Percona's operator",
    runsAs: '',
    cost: 'stops the pods in any order, so a later start from the same PVCs may need crash recovery',
  },
  {
    name: /^postgres-operator\.acid\.zalan\.do$/,
    owner: "Zalando's Postgres operator",
    runsAs: '',
    cost: "skips the operator's cleanup, so the database may keep running, unmanaged",
    hints: {
      ignored:
        'The operator ignores a deletion that lacks the annotations named in its settings ' +
        'delete_annotation_date_key and delete_annotation_name_key. They guard the database and its PVCs, so check ' +
        'first that this deletion was meant.',
    },
  },
  {
    name: /^finalizer\.clickhouseinstallation\.altinity\.com$/,
    owner: "Altinity's ClickHouse operator",
    runsAs: 'clickhouse-operator',
    cost: "skips the operator's cleanup, so PVCs and replica metadata in ZooKeeper may be left behind",
  },
];
