// The pods that the API has on one node. Only metadata is fetched, so traffic does not grow with the cluster.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, ApiError } from '../cluster/client/api.ts';
import { metadataOnly, pathOf } from '../cluster/client/paths.ts';
import { watchEvents } from '../cluster/client/watch-stream.ts';
import type { KubeObject } from '../kube/kinds.ts';
import { MIRROR_ANNOTATION } from '../kube/pods/pod.ts';
import { backoff } from '../util/backoff.ts';
import { SECOND } from '../util/time.ts';

const WATCH_SECONDS = 300;

export interface KnownPod {
  readonly uid: string;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly resourceVersion: string | undefined;
  readonly terminating: boolean;
  /** For a mirror pod, the UID under which the static pod runs. */
  readonly staticUid: string | undefined;
}

function knownPod({ metadata }: KubeObject): KnownPod {
  const { uid = '', namespace, name, resourceVersion, deletionTimestamp, annotations } = metadata;
  const staticUid = annotations?.[MIRROR_ANNOTATION]?.slice(0, 36);
  return { uid, namespace, name, resourceVersion, terminating: Boolean(deletionTimestamp), staticUid };
}

export class NodePods {
  /** By UID. Undefined while the watch is down. */
  current: Map<string, KnownPod> | undefined;
  readonly #api: Api;
  readonly #fieldSelector: string;

  constructor(api: Api, node: string) {
    this.#api = api;
    this.#fieldSelector = `spec.nodeName=${node}`;
  }

  /** With no `resourceVersion` the answer is up to date. With "0" it comes from the API server's cache. */
  async list(resourceVersion?: string): Promise<{ pods: KnownPod[]; version: string | undefined }> {
    const { items, metadata } = await this.#api.send<KubeObject & { items: KubeObject[] | null }>({
      path: pathOf('Pod'),
      query: { fieldSelector: this.#fieldSelector, resourceVersion },
      headers: metadataOnly('PartialObjectMetadataList'),
    });
    return { pods: (items ?? []).map(knownPod), version: metadata.resourceVersion };
  }

  /** Never ends. Each watch starts from a list, which also picks up whatever the last one missed. */
  async follow(onError: (error: unknown) => void): Promise<never> {
    for (let failures = 0; ; ) {
      try {
        await this.#listAndWatch();
        failures = 0;
      } catch (error) {
        this.current = undefined;
        failures++;
        onError(error);
      }
      await sleep(backoff(failures + 1, SECOND, 30 * SECOND));
    }
  }

  async #listAndWatch(): Promise<void> {
    const { pods, version } = await this.list('0');
    const current = new Map(pods.map((pod) => [pod.uid, pod]));
    this.current = current;
    const timeoutSeconds = Math.round(WATCH_SECONDS * (1 + Math.random()));
    const response = await this.#api.stream({
      path: pathOf('Pod'),
      query: { fieldSelector: this.#fieldSelector, watch: true, resourceVersion: version, timeoutSeconds },
      headers: metadataOnly('PartialObjectMetadata'),
      signal: AbortSignal.timeout((timeoutSeconds + 30) * SECOND),
    });
    for await (const { type, object } of watchEvents(response)) {
      if (type === 'ERROR') throw new ApiError(Number(object.code) || 0, String(object.message));
      const pod = knownPod(object as unknown as KubeObject);
      if (type === 'DELETED') current.delete(pod.uid);
      else current.set(pod.uid, pod);
    }
  }
}
