// Pod specs for the guest's one image, and the faults that more than one scenario uses.
import { merged, pod } from '#test/support/objects.js';

export const SCRIPTS = {
  stopsAtOnce: 'trap "exit 0" TERM; while :; do sleep 3600 & wait; done',
  ignoresTerm: 'trap "" TERM; while :; do sleep 3600; done',
  // The file stays open, since a blocked open() on NFS can be killed and a blocked flush cannot.
  writes: 'exec 3>> /data/log; while :; do echo line >&3; sleep 3; done',
};

/** `volume` is mounted at /data. `container` is merged into the container. */
export function spec(script, { grace = 5, volume, subPath, container = {} } = {}) {
  const volumeMounts = volume && [{ name: 'data', mountPath: '/data', subPath }];
  return {
    terminationGracePeriodSeconds: grace,
    automountServiceAccountToken: false,
    containers: [merged({ name: 'app', image: 'busybox:lab', command: ['sh', '-c', script], volumeMounts }, container)],
    volumes: volume && [{ name: 'data', ...volume }],
  };
}

/** A pod that is removed only once `release` is called, which leaves time to ask `why`. */
export const HELD = { annotations: { 'graceguard.dev/hold': 'Until why has been asked' } };

export function release(drill, held) {
  return drill.kubectl(`annotate pod ${held.metadata.name} graceguard.dev/hold-`);
}

/**
 * Starts a pod that the watchdog should remove: its container ends, and a mount that is kept busy stops the kubelet.
 * The function that this gives deletes it and waits for that, by when the watchdog has had its chance at any older pod.
 */
export async function controlPod(drill) {
  const [control] = await drill.launch(
    pod(drill.namespace, 'control', {
      spec: spec(SCRIPTS.stopsAtOnce, { volume: { emptyDir: { medium: 'Memory' } } }),
    }),
  );
  const { uid } = control.metadata;
  await drill.fault(
    `cd /var/lib/kubelet/pods/${uid}/volumes/*/data && { sleep 86400 & echo $! > /run/holder-${uid}; }`,
    `kill $(cat /run/holder-${uid})`,
  );
  return async () => {
    await drill.kubectl('delete pod control --wait=false');
    await drill.removed(control, 'not-reaped');
  };
}

/** A pod with this label stays as the kubelet last described it, while `loseFinalDeletes` is in force. */
export const LOST = { labels: { kubelet: 'loses-it' } };

/** Stands in for the kubelet bugs of 1.27, which never sent the final delete: it is refused, to the kubelet alone. */
export async function loseFinalDeletes(drill) {
  const base = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: drill.namespace } };
  const objects = [
    {
      ...base,
      kind: 'ValidatingAdmissionPolicy',
      spec: {
        matchConstraints: {
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': drill.namespace } },
          objectSelector: { matchLabels: LOST.labels },
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['DELETE'] }],
        },
        validations: [{ expression: "!('system:nodes' in request.userInfo.groups)" }],
      },
    },
    {
      ...base,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: drill.namespace, validationActions: ['Deny'] },
    },
  ];
  for (const object of objects) {
    await drill.admin.create(object);
    drill.undoable(() => drill.admin.delete(object));
  }
}
