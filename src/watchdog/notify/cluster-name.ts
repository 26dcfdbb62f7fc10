import { objectIn } from '../../kube/view.ts';
import type { Context } from '../context.ts';

/**
 * The name in messages where the policy gives none. A pod reaches the API server at the same Service address in most
 * clusters, and Alertmanager would merge their alerts, so there the UID of kube-system is added.
 */
export async function defaultClusterName({ api, reach }: Pick<Context, 'api' | 'reach'>): Promise<string> {
  const { host, hostname } = new URL(api.server);
  if (hostname.replace(/^\[|\]$/g, '') !== process.env.KUBERNETES_SERVICE_HOST) return host;
  const uid = objectIn(await reach.view().get('Namespace', 'kube-system'))?.metadata.uid;
  return uid ? `${host}/${uid.slice(0, 8)}` : host;
}
