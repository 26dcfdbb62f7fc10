// The ConfigMap that holds the history. It is in no chart or manifest, so Helm and GitOps tools leave it alone.
import type { Api } from '../cluster/client/api.ts';
import { HISTORY_CONFIG_MAP } from '../kube/names.ts';
import { type History, historyText, parseHistory } from './format.ts';

const KEY = 'history.json';

interface ConfigMap {
  readonly metadata: { readonly resourceVersion: string };
  readonly data?: Readonly<Record<string, string>>;
}

interface Stored {
  /** Undefined until the first write. */
  readonly history: History | undefined;
  readonly resourceVersion: string;
}

function pathIn(namespace: string): string {
  return `/api/v1/namespaces/${encodeURIComponent(namespace)}/configmaps/${HISTORY_CONFIG_MAP}`;
}

export function historyLabel(namespace: string): string {
  return `ConfigMap ${namespace}/${HISTORY_CONFIG_MAP}`;
}

function storedIn({ metadata: { resourceVersion }, data }: ConfigMap, namespace: string): Stored {
  const text = data?.[KEY];
  return { history: text === undefined ? undefined : parseHistory(text, historyLabel(namespace)), resourceVersion };
}

export async function readHistory(api: Api, namespace: string): Promise<History | undefined> {
  const stored = await api.find<ConfigMap>({ path: pathIn(namespace) });
  return stored && storedIn(stored, namespace).history;
}

/** Creates the ConfigMap if it is missing. An apply has the name in its path, so RBAC can allow it for one name. */
export async function openHistory(api: Api, namespace: string): Promise<Stored> {
  const path = pathIn(namespace);
  const create = (): Promise<ConfigMap> =>
    api.send({
      method: 'PATCH',
      path,
      query: { fieldManager: 'graceguard' },
      headers: { 'content-type': 'application/apply-patch+yaml' },
      // With no data here, it takes none away from a replica that was first.
      body: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: HISTORY_CONFIG_MAP } },
    });
  return storedIn((await api.find<ConfigMap>({ path })) ?? (await create()), namespace);
}

/** Fails with 409 if the ConfigMap has changed since it was read. Returns the length of what it wrote. */
export async function writeHistory(
  api: Api,
  namespace: string,
  history: History,
  resourceVersion: string,
): Promise<number> {
  const text = historyText(history);
  const body = { metadata: { resourceVersion }, data: { [KEY]: text } };
  await api.send({ method: 'PATCH', path: pathIn(namespace), body });
  return text.length;
}
