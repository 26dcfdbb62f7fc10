import { lookUpClaims } from '../evidence/storage/storage.ts';
import { targetOf } from '../kube/admission/request.ts';
import type { Workload } from '../kube/kinds.ts';
import { isNfs } from '../kube/storage/volumes.ts';
import { objectIn } from '../kube/view.ts';
import type { Rule } from './rule.ts';

function possibleNfsMounts(deployment: Workload | undefined): string[] {
  if (deployment?.spec?.strategy?.type !== 'Recreate') return [];
  return (deployment.spec.template?.spec?.volumes ?? []).flatMap((volume) => {
    if (isNfs(volume)) return `volume ${volume.name}`;
    return volume.persistentVolumeClaim ? `PVC ${volume.persistentVolumeClaim.claimName}` : [];
  });
}

export const recreateOnNetworkMount: Rule = {
  id: 'recreate-on-network-mount',
  summary: 'A Recreate Deployment starts nothing until its old pod is gone, so one hung NFS unmount is an outage.',
  action: 'warn',
  triggers: [{ group: 'apps', resources: ['deployments'], operations: ['CREATE', 'UPDATE'] }],

  async check(request, { view }) {
    const deployment = request.object as Workload | undefined;
    const before = possibleNfsMounts(request.oldObject);
    if (possibleNfsMounts(deployment).every((each) => before.includes(each))) return [];
    const volumes = deployment?.spec?.template?.spec?.volumes?.filter(({ ephemeral }) => !ephemeral) ?? [];
    const claims = await lookUpClaims(
      { kind: 'Pod', metadata: { namespace: request.namespace }, spec: { volumes } },
      view,
    );
    const mounts = [
      ...volumes.filter(isNfs).map(({ name }) => `volume ${name}`),
      ...claims.filter(({ volume }) => isNfs(objectIn(volume)?.spec ?? {})).map(({ name }) => `PVC ${name}`),
    ];
    if (mounts.every((each) => before.includes(each))) return [];
    return {
      message: (aside) =>
        `Deployment ${targetOf(request)} uses the Recreate strategy and an NFS mount${aside(mounts)}. ` +
        'If the mount hangs, the old pod never stops and no new pod starts.',
      fix: 'Use RollingUpdate if two pods can safely run at once.',
      path: 'spec.strategy.type',
    };
  },
};
