// What is worth keeping of fields that are themselves too large, or too likely to hold secrets, to keep.

import { unlessThrown } from '../../util/errors.ts';
import { isRecord } from '../../util/prune.ts';
import { valueAt } from '../pods/workload-table.ts';

type Fields = Record<string, unknown>;

const MAX_REFERENCES = 100;
const MAX_DEPTH = 7;
const NAME = /^[a-z0-9]([a-z0-9.:-]{0,251}[a-z0-9])?$/;
/** `secretRef`, `nodeName`, `existingSecret`. A string under `clientSecret` may be the secret itself, so it is none. */
const REFERRING_KEY =
  /^(.+?)(?:Key)?(?:Ref|Reference|Name)s?$|^(?:existing|credentials?|tls|\w*[pP]ull)(Secret|Claim)$/;
/** Keys that are a kind and nothing more, as in `project: billing`. Any other bare string may be a secret. */
const KIND_KEY = /(project|cluster|queue|pool|class|gateway|issuer|tenant)$/i;
/** Pod templates name much that their object's controller never needs, and free-form values name nothing. */
const SKIPPED_KEYS = /^(template|podTemplate|env|values|metadata|claimRef|conditions|history|data|stringData)$/;
const HOLDING_ANNOTATION =
  /paused?$|suspend(ed)?$|(delet|terminat).*(protect|hook|prevent)|prevent.*delet|finalization/i;
const HOLDING_FIELD = /^(paused?|suspend(ed)?|deletionProtection(Enabled)?|terminationProtection)$/;
const ERROR_KEY = /^(error|errorMessage|failureMessage|lastError|message|reason|state|phase)$/;
const UNREMARKABLE = /^(ready|running|succeeded|completed?|active|available|bound|healthy|deleting|terminating)$/i;

function recordAt(object: unknown, path: string): Fields {
  const value = valueAt(object, path);
  return isRecord(value) ? value : {};
}

function recordsAt(object: unknown, path: string): Fields[] {
  const list = valueAt(object, path);
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

function referenceIn(key: string, value: unknown, field: string): Fields | undefined {
  const [, stem, existing] = REFERRING_KEY.exec(key) ?? [];
  const hint = stem ?? existing ?? (KIND_KEY.test(key) ? key : undefined);
  const given = isRecord(value) ? value : { name: hint && value };
  const kind = given.kind ?? hint ?? (/secrets?$/i.test(key) ? 'Secret' : undefined);
  if (typeof kind !== 'string' || typeof given.name !== 'string' || !NAME.test(given.name)) return undefined;
  const version = typeof given.apiVersion === 'string' ? given.apiVersion.replace(/\/?[^/]*$/, '') : undefined;
  return { field, group: given.group ?? given.apiGroup ?? version, kind, namespace: given.namespace, name: given.name };
}

function* referencesUnder(parent: Fields, path: string, depth: number): Generator<Fields> {
  for (const [key, child] of Object.entries(parent)) {
    if (SKIPPED_KEYS.test(key)) continue;
    for (const value of Array.isArray(child) ? child : [child]) {
      const reference = referenceIn(key, value, `${path}.${key}`);
      if (reference) yield reference;
      if (isRecord(value) && depth < MAX_DEPTH) yield* referencesUnder(value, `${path}.${key}`, depth + 1);
    }
  }
}

function referencesOf(raw: Fields): Fields[] {
  const { apiVersion: _version, kind: _kind, metadata: _metadata, status, spec, ...top } = raw;
  const own = isRecord(spec) ? referencesUnder(spec, 'spec', 1) : referencesUnder(top, '', MAX_DEPTH);
  return [...own, ...(isRecord(status) ? referencesUnder(status, 'status', 1) : [])].slice(0, MAX_REFERENCES);
}

function holdsOf(raw: Fields): string[] {
  const annotations = Object.entries(recordAt(raw.metadata, 'annotations'));
  const flags = (path: string): string[] =>
    Object.entries(recordAt(raw, path)).flatMap(([key, on]) =>
      HOLDING_FIELD.test(key) && on === true ? `${path}.${key}` : [],
    );
  return [
    ...annotations.flatMap(([key, value]) =>
      HOLDING_ANNOTATION.test(key) && value !== 'false' ? `annotation ${key}` : [],
    ),
    ...flags('spec'),
    ...flags('spec.forProvider'),
  ];
}

/** Each is `path: text`. */
function errorsOf({ status }: Fields): string[] {
  const said = (fields: Fields, path: string): string[] =>
    Object.entries(fields).flatMap(([key, value]) =>
      ERROR_KEY.test(key) && typeof value === 'string' && value && !UNREMARKABLE.test(value)
        ? `${path}.${key}: ${value}`
        : [],
    );
  if (!isRecord(status)) return [];
  const nested = Object.entries(status).flatMap(([key, value]) =>
    isRecord(value) ? said(value, `status.${key}`) : [],
  );
  return [...said(status, 'status'), ...nested].slice(0, 6);
}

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
  if (kind === undefined) return { references: referencesOf(raw), holds: holdsOf(raw), errors: errorsOf(raw) };
  if (kind === 'PersistentVolumeClaim' || kind === 'PersistentVolume') return { references: referencesOf(raw) };
  if (kind === 'Node') return { taintWrites: taintWritesOf(raw) };
  if (kind === 'PodDisruptionBudget') return { demands: demandsOf(recordAt(raw, 'spec')) };
  return /^(Deployment|StatefulSet|DaemonSet)$/.test(kind) ? { repositories: repositoriesOf(raw) } : {};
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
