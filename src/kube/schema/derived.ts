// What is worth keeping of fields that are themselves too large, or too likely to hold secrets, to keep.

import { unlessThrown } from '../../util/errors.ts';
import { isRecord } from '../../util/prune.ts';
import { derivedFromCustom, type Fields, recordAt, recordsAt, referencesOf, watchedBy } from './custom.ts';
import { accessOptionsOf, hookWaitsOf } from './settings.ts';

function repositoriesOf(raw: Fields): string[] {
  return recordsAt(raw, 'spec.template.spec.containers').flatMap(({ image }) =>
    typeof image === 'string' ? image.replace(/^[^/]*[.:][^/]*\/|(:[^/]*)?(@.*)?$/g, '') : [],
  );
}

function demandsOf(spec: Fields): string[] {
  return ['minAvailable', 'maxUnavailable'].flatMap((key) =>
    /^\d+%?$/.test(String(spec[key])) ? `${key}: ${spec[key]}` : [],
  );
}

function managersOf(metadata: Fields): Fields {
  const entries = recordsAt(metadata, 'managedFields').flatMap(({ manager, fieldsV1 }) =>
    Object.keys(recordAt(fieldsV1, 'f:metadata.f:finalizers')).flatMap((key) =>
      key.startsWith('v:"') && typeof manager === 'string' ? [[key.slice(3, -1), manager]] : [],
    ),
  );
  return Object.fromEntries(entries);
}

function fieldManagersOf(metadata: Fields): Fields[] {
  return recordsAt(metadata, 'managedFields').map((entry) => {
    const parts = Object.keys(recordAt(entry, 'fieldsV1'));
    const ownsSpec = parts.some((part) => part !== 'f:metadata' && part !== 'f:status');
    return { name: entry.manager, time: entry.time, ownsSpec, ownsStatus: parts.includes('f:status') };
  });
}

function taintWritesOf(raw: Fields): Fields[] {
  return recordsAt(raw, 'metadata.managedFields')
    .filter(({ fieldsV1 }) => 'f:taints' in recordAt(fieldsV1, 'f:spec'))
    .map(({ manager, time }) => ({ manager, time }));
}

/** OpenShift keeps a DeploymentConfig whole in each of its ReplicationControllers, which we have the right to read. */
function withStrategy(raw: Fields): Fields {
  const encoded = recordAt(raw.metadata, 'annotations')['openshift.io/encoded-deployment-config'];
  const { strategy } = recordAt(typeof encoded === 'string' && unlessThrown(() => JSON.parse(encoded)), 'spec');
  return isRecord(strategy) ? { ...raw, spec: { ...recordAt(raw, 'spec'), strategy } } : raw;
}

function derivedFor(kind: string | undefined, raw: Fields): Record<string, unknown[]> {
  if (kind === undefined) return derivedFromCustom(raw);
  if (kind === 'PersistentVolumeClaim') return { references: referencesOf(raw) };
  if (kind === 'PersistentVolume') return { references: referencesOf(raw), accessOptions: accessOptionsOf(raw) };
  if (kind === 'Pod') return { hookWaits: hookWaitsOf(raw) };
  if (kind === 'Node') return { taintWrites: taintWritesOf(raw) };
  if (kind === 'PodDisruptionBudget') return { demands: demandsOf(recordAt(raw, 'spec')) };
  return /^(Deployment|StatefulSet|DaemonSet)$/.test(kind)
    ? { repositories: repositoriesOf(raw), watched: watchedBy(raw) }
    : {};
}

/** `kind` is undefined for a custom object. An object from a dump keeps the derived fields that it already has. */
export function withDerived(kind: string | undefined, given: unknown): unknown {
  if (!isRecord(given)) return given;
  const raw = kind === 'ReplicationController' ? withStrategy(given) : given;
  const metadata = recordAt(raw, 'metadata');
  const derived = Object.entries(derivedFor(kind, raw)).filter(
    ([key, list]) => list.length > 0 && !Array.isArray(raw[key]),
  );
  const managed = metadata.finalizers &&
    metadata.managedFields && {
      metadata: { ...metadata, finalizerManagers: managersOf(metadata), fieldManagers: fieldManagersOf(metadata) },
    };
  return derived.length > 0 || managed ? { ...raw, ...Object.fromEntries(derived), ...(managed as Fields) } : raw;
}
