import { FakeNode } from './nodes.js';
import { LabProxy } from './proxy.js';
import { startReceiver, startWatchdog, tidy } from './watchdog.js';

/** What one test of the watchdog needs, in a lab that it shares. All of it is taken down when the test ends. */
export async function stage(t, lab, nodeNames = ['worker']) {
  const nodes = await Promise.all(nodeNames.map((name) => FakeNode.create(lab, name)));
  const [proxy, receiver] = await Promise.all([LabProxy.start(lab), startReceiver()]);
  const dogs = [];
  t.teardown(async () => {
    await Promise.all(dogs.map((dog) => dog.stop()));
    await Promise.all([proxy.stop(), receiver.stop(), tidy(lab, nodes)]);
  });
  return {
    nodes,
    proxy,
    receiver,
    /** Starts a watchdog that goes through the proxy and notifies the receiver. */
    async watchdog(options) {
      const dog = await startWatchdog(lab, { kubeconfig: proxy.kubeconfig(), receiver, ...options });
      dogs.push(dog);
      return dog;
    },
  };
}
