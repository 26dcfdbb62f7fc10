// Which of a node's plugins fails a pod or a volume, and what its log says.

import { createHash } from 'node:crypto';
import { isKind, type KubeObject, nameOf, type Pod, type Volume } from '../../kube/kinds.ts';
import { deletionOf, isPodReady } from '../../kube/pods/pod.ts';
import { objectIn } from '../../kube/view.ts';
import { loggedErrorIn, type ReportedError } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import type { ClaimLookup } from '../storage/storage.ts';
import { gatherPlugin, type Plugin, type PluginFacts } from './node-plugin.ts';

const MAX_PLUGINS = 3;

export interface PluginQuestion {
  readonly object: KubeObject;
  readonly nodeName: string;
  readonly aliases: readonly string[];
  /** The error is known already, so only the log of a plugin that is down can add to it. */
  readonly isKnown?: boolean;
}

export interface FaultyPlugin {
  readonly plugin?: PluginFacts;
  /** The latest error in its log. */
  readonly logged?: readonly ReportedError[];
  /** The newest line of that log about the object or its volumes, unless it is older than a pod's deletion. */
  readonly lastMention?: string | undefined;
}

/** A driver knows a volume by its PV or its handle. */
export function namesOfVolume(volume: Volume | undefined): string[] {
  return volume ? [nameOf(volume), volume.spec?.csi?.volumeHandle ?? []].flat() : [];
}

/** The kubelet makes up the handle of an inline CSI volume. A driver may name the volume's state file after it. */
function inlineHandlesOf({ metadata, spec }: Pod): string[] {
  return (spec?.volumes ?? [])
    .filter(({ csi }) => csi)
    .map(({ name }) => `csi-${createHash('sha256').update(`${metadata.uid}${name}`).digest('hex')}`)
    .flatMap((handle) => [handle, `${handle}.json`]);
}

export function questionAbout(pod: Pod, claims: readonly ClaimLookup[]): PluginQuestion {
  const aliases = [pod.metadata.uid ?? [], ...claims.map(({ volume }) => namesOfVolume(objectIn(volume)))].flat();
  return { object: pod, nodeName: pod.spec?.nodeName ?? '', aliases: [...aliases, ...inlineHandlesOf(pod)] };
}

export function isPluginDown({ pod, daemonSet }: PluginFacts): boolean {
  return pod ? !isPodReady(pod) : daemonSet !== undefined;
}

/** Of several plugins, the one that is down or that logs an error. Otherwise the first. */
export async function gatherFaultyPlugin(
  plugins: readonly Plugin[],
  { object, nodeName, aliases, isKnown }: PluginQuestion,
  reader: Reader,
): Promise<FaultyPlugin> {
  const began = (isKind(object, 'Pod') && deletionOf(object, reader.view.now())?.began) || 0;
  const all = await Promise.all(
    plugins.slice(0, MAX_PLUGINS).map(async (each) => {
      const plugin = await gatherPlugin(each, nodeName, reader.view, isKind(object, 'Pod') ? object : undefined);
      const writers = plugin.pod?.spec?.nodeName && (!isKnown || isPluginDown(plugin)) ? [plugin.pod] : [];
      const {
        error,
        lastMention,
        lastMentionAt = Number.POSITIVE_INFINITY,
      } = (writers.length > 0 && (await reader.logs?.({ object, writers, aliases }))) || {};
      const logged = error ? [loggedErrorIn(error, reader.view.now())] : [];
      return { plugin, logged, lastMention: lastMentionAt >= began ? lastMention : undefined };
    }),
  );
  return all.find(({ plugin, logged }) => logged.length > 0 || isPluginDown(plugin)) ?? all[0] ?? {};
}
