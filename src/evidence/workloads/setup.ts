// The step at which a scheduled pod's setup fails: an attach, a mount, its sandbox or its network.

import type { Occurrence } from '../../kube/event.ts';
import { conditionOf, type Pod } from '../../kube/kinds.ts';
import { statusesOf } from '../../kube/pods/pod.ts';
import { SLOW_STORAGE } from '../../kube/storage/volumes.ts';
import { parseTime } from '../../util/time.ts';
import { lookUpNode, stateOfNode } from '../nodes/node-facts.ts';
import { type ReportedError, reportedErrorIn } from '../objects/reported-errors.ts';
import { attachFaultIn, isTimeout, networkPluginIn } from '../plugins/faults.ts';
import { type FaultyPlugin, gatherFaultyPlugin, isPluginDown, questionAbout } from '../plugins/faulty.ts';
import type { Plugin } from '../plugins/node-plugin.ts';
import type { Reader } from '../reader.ts';
import { type ClaimLookup, driversNamedIn } from '../storage/storage.ts';

export interface SetupFailure {
  readonly stage: 'attach' | 'mount' | 'sandbox' | 'network';
  /** Undefined if only the plugin shows the failure. */
  readonly event?: ReportedError;
}

export type Setup = SetupFailure & FaultyPlugin;

/** The kubelet's summary of the volumes that it still waits for. It alternates with the error that says why. */
const SUMMARY = /^Unable to (attach or )?mount volumes/;
/** A Secret or a ConfigMap that is missing is no fault of the storage. */
const OF_STORAGE =
  /rpc error|\bCSI\b|mount failed|exit status|MountDevice|NewMounter|WaitForAttach|MapVolume|FSGroup|ownership/i;
const OF_NETWORK = /\bnetwork\b|networkPlugin|\bCNI\b/i;
const PROGRESS = /^(Pulling|Pulled|Created|Started)$/;

function stageOf({ reason, message }: Occurrence): SetupFailure['stage'] | undefined {
  if (reason === 'FailedAttachVolume') return 'attach';
  if (reason === 'NetworkNotReady') return 'network';
  if (reason === 'FailedCreatePodSandBox') return OF_NETWORK.test(message) ? 'network' : 'sandbox';
  return OF_STORAGE.test(message) ? 'mount' : undefined;
}

/** The failures since the pod last made progress, newest first. */
function failuresIn(events: readonly Occurrence[]): Occurrence[] {
  const after = (reason: RegExp): number => events.find((each) => reason.test(each.reason))?.lastAt ?? 0;
  const [progressed, attached] = [after(PROGRESS), after(/^SuccessfulAttachVolume$/)];
  return events.filter(
    ({ reason, message, lastAt }) =>
      /^(Failed(AttachVolume|Mount|MapVolume|CreatePodSandBox)|NetworkNotReady|VolumePermissionChangeInProgress)$/.test(
        reason,
      ) &&
      !SUMMARY.test(message) &&
      lastAt > Math.max(progressed, reason === 'FailedAttachVolume' ? attached : 0),
  );
}

/** Of the failures at the latest stage, one that gives a reason. `events` are newest first. */
export function setupFailureIn(events: readonly Occurrence[], now: number): SetupFailure | undefined {
  const failures = failuresIn(events);
  const stage = failures[0] && stageOf(failures[0]);
  const alike = failures.filter((each) => stageOf(each) === stage);
  const event = alike.find(({ message }) => !isTimeout(message)) ?? alike[0];
  return stage && event && { stage, event: reportedErrorIn(event, now) };
}

/** Events expire after an hour, and a mount that hangs writes none. */
function waitsInSilence(pod: Pod, events: readonly Occurrence[], now: number): boolean {
  const since = parseTime(pod.status?.startTime ?? pod.metadata.creationTimestamp) ?? now;
  return (
    now - since > SLOW_STORAGE &&
    conditionOf(pod, 'PodReadyToStartContainers')?.status !== 'True' &&
    statusesOf(pod).every(({ state }) => /^(ContainerCreating|PodInitializing)$/.test(state?.waiting?.reason ?? '')) &&
    failuresIn(events).length === 0 &&
    !events.some(({ reason }) => PROGRESS.test(reason))
  );
}

function pluginsFor({ stage, event }: SetupFailure, pod: Pod, claims: readonly ClaimLookup[]): Plugin[] {
  const message = event?.message ?? '';
  if (stage === 'network') return [{ type: 'CNI', name: networkPluginIn(message) }];
  if (stage === 'sandbox' || (stage === 'attach' && attachFaultIn(message) !== 'node-unknown')) return [];
  const unregistered = /driver name (\S+) not found/.exec(message)?.[1];
  return (unregistered ? [unregistered] : driversNamedIn(message, pod, claims)).map((name) => ({ type: 'CSI', name }));
}

/** Undefined if nothing shows that the setup fails. */
export async function gatherSetup(
  pod: Pod,
  events: readonly Occurrence[],
  claims: readonly ClaimLookup[],
  reader: Reader,
): Promise<Setup | undefined> {
  const now = reader.view.now();
  const failure = setupFailureIn(events, now) ?? (waitsInSilence(pod, events, now) ? { stage: 'mount' } : undefined);
  // On a node that is down, every plugin is down too.
  if (!failure || stateOfNode(await lookUpNode(pod.spec?.nodeName ?? '', reader.view), false) !== 'up')
    return undefined;
  // A network plugin passes on little of what its agent logs.
  const isKnown = failure.stage !== 'network' && failure.event !== undefined && !isTimeout(failure.event.message);
  const found = await gatherFaultyPlugin(
    pluginsFor(failure, pod, claims),
    { ...questionAbout(pod, claims), isKnown },
    reader,
  );
  const fails =
    failure.event || found.logged?.some(({ normal }) => !normal) || (found.plugin && isPluginDown(found.plugin));
  return fails ? { ...failure, ...found } : undefined;
}
