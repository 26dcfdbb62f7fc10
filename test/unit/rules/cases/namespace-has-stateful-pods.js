import { ownedBy } from '#test/support/objects.js';
import {
  DB_PODS,
  db,
  dbPod,
  deleting,
  finished,
  NAMESPACE,
  object,
  passes,
  RECREATE,
  terminating,
  WEB,
  WEB_POD,
  WEB_SET,
  warns,
  web,
} from '../world.js';

export const gist = /deletes its PVCs and stops .*stateful pods?.* at once/;

const DELETE = deleting(NAMESPACE);

export const cases = [
  warns('a namespace with a running StatefulSet', DELETE, {
    cluster: [...DB_PODS, ...WEB],
    says: ['3 stateful pods', 'data-db-0', 'scale statefulset --all'],
  }),
  warns("an operator's StatefulSet, without advising what the operator would undo", DELETE, {
    cluster: [...DB_PODS, db({ metadata: ownedBy('Postgres', 'main', 'example.com/v1') })],
    says: 'delete postgres/main',
    never: /scale/i,
  }),
  warns('a namespace with a Recreate Deployment', DELETE, {
    cluster: [web(RECREATE), WEB_SET, WEB_POD],
    never: 'statefulset',
  }),
  warns('those that it can tell, when owners cannot be read', DELETE, {
    cluster: [dbPod(0), ...WEB],
    failing: ['ReplicaSet'],
    says: 'at least 1',
  }),
  passes('a namespace with no exclusive pod', DELETE, { cluster: WEB }),
  passes('one whose exclusive pods have finished', DELETE, { cluster: DB_PODS.map(finished) }),
  passes('one that was just scaled down', DELETE, { cluster: [terminating(dbPod(0), 5)] }),
  passes('another namespace', deleting(object('Namespace', 'other')), { cluster: DB_PODS }),
  passes('a delete with no cluster', DELETE),
  passes('a delete when lookups fail', DELETE, { cluster: DB_PODS, failing: true }),
];
