// The pods that the API has on one node. Only metadata is fetched, so traffic does not grow with the cluster.
import type { Api } from '../cluster/client/api.ts';
import { metadataOnly, pathOf } from '../cluster/client/paths.ts';
import { watchEvents } from '../cluster/client/watch-stream.ts';
import type { KubeObject, Metadata } from '../kube/kinds.ts';
import { MIRROR_ANNOTATION } from '../kube/pods/pod.ts';
import { backoff } from '../util/backoff.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { SECOND } from '../util/time.ts';

const WATCH_SECONDS = 300;

export interface KnownPod extends Pick<Metadata, 'namespace' | 'name' | 'resourceVersion'> {
  readonly uid: string;
  readonly terminating: boolean;
  /** For a mirror pod, the UID under which the static pod runs. */
  readonly staticUid: string | undefined;
}

function knownPod({ metadata }: KubeObject): KnownPod {
  const { uid = '', namespace, name, resourceVersion, deletionTimestamp, annotations } = metadata;
  const staticUid = annotations?.[MIRROR_ANNOTATION]?.slice(0, 36);
  return { uid, namespace, name, resourceVersion, terminating: Boolean(deletionTimestamp), staticUid };
}

/** With no `resourceVersion` the answer is up to date. With "0" it comes from the API server's cache. */
export async function listPods(
  api: Api,
  node: string,
  resourceVersion?: string,
): Promise<{ pods: KnownPod[]; version?: string }> {
  const { items, metadata } = await api.send<KubeObject & { items: KubeObject[] | null }>({
    path: pathOf('Pod'),
    query: { fieldSelector: `spec.nodeName=${node}`, resourceVersion },
    headers: metadataOnly('PartialObjectMetadataList'),
  });
  return { pods: (items ?? []).map(knownPod), version: metadata.resourceVersion };
}

/** Watches for good. The function gives the pods by UID, or undefined while the watch is down. */
export function followPods(api: Api, node: string, log: Logger): () => Map<string, KnownPod> | undefined {
  let current: Map<string, KnownPod> | undefined;

  /** Each watch starts from a list, which also picks up whatever the last one missed. */
  async function listAndWatch(): Promise<void> {
    const { pods, version } = await listPods(api, node, '0');
    current = new Map(pods.map((pod) => [pod.uid, pod]));
    const timeoutSeconds = Math.round(WATCH_SECONDS * (1 + Math.random()));
    const response = await api.stream({
      path: pathOf('Pod'),
      query: { fieldSelector: `spec.nodeName=${node}`, watch: true, resourceVersion: version, timeoutSeconds },
      headers: metadataOnly('PartialObjectMetadata'),
      signal: AbortSignal.timeout((timeoutSeconds + 30) * SECOND),
    });
    for await (const { type, object } of watchEvents(response)) {
      if (type === 'ERROR') throw new Error(String(object.message));
      const pod = knownPod(object as unknown as KubeObject);
      if (type === 'DELETED') current.delete(pod.uid);
      else current.set(pod.uid, pod);
    }
  }

  async function follow(): Promise<never> {
    for (let failures = 0; ; await api.clock.sleep(backoff(failures + 1, SECOND, 30 * SECOND))) {
      try {
        await listAndWatch();
        failures = 0;
      } catch (error) {
        current = undefined;
        failures++;
        log.warn({ error: messageOf(error) }, 'watch interrupted');
      }
    }
  }

  void follow();
  return () => current;
}
