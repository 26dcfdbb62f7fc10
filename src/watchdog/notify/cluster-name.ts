import { objectIn } from '../../kube/view.ts';
import { hostIn } from '../../util/proxy/proxy.ts';
import type { Context } from '../context.ts';

/**
 * The name in messages where the policy gives none. A pod newViewes the API server at the same Service address in most
 * clusters, and Alertmanager would merge their alerts, so there the UID of kube-system is added.
 */
export async function defaultClusterName({ api, newView }: Pick<Context, 'api' | 'newView'>): Promise<string> {
  const url = new URL(api.server);
  const { host } = url;
  if (hostIn(url) !== process.env.KUBERNETES_SERVICE_HOST) return host;
  const uid = objectIn(await newView().get('Namespace', 'kube-system'))?.metadata.uid;
  return uid ? `${host}/${uid.slice(0, 8)}` : host;
}
