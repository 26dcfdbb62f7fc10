import { usingClaim } from '#test/support/objects.js';
import { CLAIM, creating, passes, RECREATE, updating, volume, warns, web } from '../world.js';

export const gist = /Recreate strategy and an NFS mount.*never stops/;

const FILES = { name: 'files', nfs: { server: '10.0.0.7' } };
const onNfs = (strategy) => web(strategy, { volumes: [FILES] });
const onClaim = creating(web(RECREATE, usingClaim('data-db-0')));
const behind = (source) => ({ cluster: [CLAIM, volume(source)] });

export const cases = [
  warns('a Recreate Deployment with an NFS volume', creating(onNfs(RECREATE)), { says: 'volume files' }),
  warns('a claim on NFS', onClaim, { ...behind({ nfs: FILES.nfs }), says: 'PVC data-db-0' }),
  warns('a claim on an NFS CSI driver', onClaim, behind({ csi: { driver: 'efs.csi.aws.com' } })),
  warns('a change to Recreate', updating(onNfs({}), RECREATE)),
  warns('a new NFS volume', updating(web(RECREATE), onNfs(RECREATE))),
  passes('a rolling Deployment', creating(onNfs({ spec: { strategy: { type: 'RollingUpdate' } } }))),
  passes('a claim on a block device', onClaim, behind()),
  passes('a later update', updating(onNfs(RECREATE), { spec: { replicas: 1 } })),
  passes(
    'a later update that adds a block device',
    updating(onNfs(RECREATE), web(RECREATE, { volumes: [FILES, ...usingClaim('data-db-0').volumes] })),
    behind(),
  ),
  passes('a claim with no cluster', onClaim),
  passes('a claim when lookups fail', onClaim, { ...behind({ nfs: FILES.nfs }), failing: true }),
];
