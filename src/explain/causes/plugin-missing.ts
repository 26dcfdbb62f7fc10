import { listNodePods } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const pluginMissing: Explainer<'plugin-missing'> = (situation, { names, event }) => {
  const { nodeName, missingDrivers } = situation;
  const drivers = names.join(', ');
  const start = `Get the node plugin of ${drivers} running on ${nodeName} again.`;
  return {
    summary: `Driver ${drivers} is missing from ${nodeName}. The kubelet needs it to release a volume or device.`,
    evidence: event
      ? [event]
      : missingDrivers.map(({ type, name, source }) => ({
          source,
          text: `The ${type} driver ${name} is not registered on ${nodeName}.`,
        })),
    steps: [listNodePods(situation, `${start} Check its DaemonSet's selector and tolerations, and look for its pod`)],
    leaves: 'the volume or device in use on the node, and the replacement pod may wait for it',
  };
};
