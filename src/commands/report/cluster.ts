import { type Api, statusOf } from '../../cluster/client/api.ts';
import { readConfigurations } from '../../cluster/client/webhook-configurations.ts';
import { historyLabel, readHistory } from '../../history/config-map.ts';
import { messageOf, UserError } from '../../util/errors.ts';
import { Tally } from './tally.ts';

const USUAL_NAMESPACE = 'graceguard';

/** Someone who may not read the webhook configurations may still be allowed to read the history. */
async function webhookNamespace(api: Api): Promise<string> {
  const configurations = await readConfigurations(api).catch((error: unknown) =>
    statusOf(error) === 403 ? [] : Promise.reject(error),
  );
  return configurations[0]?.webhooks?.[0]?.clientConfig.service?.namespace ?? USUAL_NAMESPACE;
}

/** The history that the webhook keeps, for the last `period` milliseconds. A missing one is not an empty one. */
export async function clusterTally(api: Api, given: string | undefined, period: number | undefined): Promise<Tally> {
  const namespace = given ?? (await webhookNamespace(api));
  const label = historyLabel(namespace);
  const history = await readHistory(api, namespace).catch((error: unknown) => {
    throw error instanceof UserError ? error : new UserError(`cannot read ${label}: ${messageOf(error)}`);
  });
  if (!history)
    throw new UserError(
      `found no history in ${label}. With -n, name the namespace that graceguard is installed in. ` +
        "The webhook keeps a history if the chart's webhook.history is on, or if serve has --history-namespace.",
    );
  const tally = new Tally(period === undefined ? undefined : api.clock.now() - period);
  tally.historyFrom = history.from;
  for (const row of history.rows) tally.addRow(row);
  return tally;
}
