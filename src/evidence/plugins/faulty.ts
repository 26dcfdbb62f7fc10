// Which of a node's plugins fails a pod or a volume, and what its log says.

import { createHash } from 'node:crypto';
import { isKind, type KubeObject, nameOf, type Pod, type Volume } from '../../kube/kinds.ts';
import { deletionOf, isPodReady } from '../../kube/pods/pod.ts';
import { objectIn } from '../../kube/view.ts';
import { MINUTE } from '../../util/time.ts';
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
  /** The kubelet is probably retrying an unmount, so a storage driver's error counts even if it names no volume. */
  readonly isUnmounting?: boolean;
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

const FAILED_CALL = /GRPC error|unpublish|unstage|un?mount/i;
const ABOUT_ANOTHER = /[\da-f]{8}-[\da-f]{4}-|stats|probe|Node(Publish|Stage|Expand)/i;

/** Many drivers log a request, and so its volume, only at a debug level. The kubelet retries every two minutes. */
async function unnamedErrorOf([pod]: readonly Pod[], began: number, { logs, view }: Reader): Promise<ReportedError[]> {
  const since = Math.max(began, view.now() - 5 * MINUTE);
  const error = pod && (await logs?.({ object: pod, writers: [pod], since }))?.error;
  if (error?.level !== 'error' || !FAILED_CALL.test(error.text) || ABOUT_ANOTHER.test(error.text)) return [];
  const logged = loggedErrorIn(error, view.now());
  return [{ ...logged, heading: `${logged.heading}, which may be about another volume` }];
}

/** Of several plugins, the one that is down or that logs an error. Otherwise the first. */
export async function gatherFaultyPlugin(
  plugins: readonly Plugin[],
  { object, nodeName, aliases, isKnown, isUnmounting }: PluginQuestion,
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
      const named = error ? [loggedErrorIn(error, reader.view.now())] : [];
      const mayGuess = !error && isUnmounting && each.type === 'CSI';
      const logged = mayGuess ? await unnamedErrorOf(writers, began, reader) : named;
      return { plugin, logged, lastMention: lastMentionAt >= began ? lastMention : undefined };
    }),
  );
  return all.find(({ plugin, logged }) => logged.length > 0 || isPluginDown(plugin)) ?? all[0] ?? {};
}
