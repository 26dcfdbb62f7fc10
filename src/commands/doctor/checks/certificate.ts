import type { X509Certificate } from 'node:crypto';
import { statusOf } from '../../../cluster/client/api.ts';
import { ADMISSION_API, caBundleOf, hostOf, type ServiceName } from '../../../cluster/client/webhook-configurations.ts';
import { kubectl, offlineCommand } from '../../../kube/kubectl.ts';
import { certificatesIn } from '../../../tls/certificates.ts';
import { readSecret } from '../../../tls/secret.ts';
import { DAY, formatDuration, formatTime } from '../../../util/time.ts';
import { type Check, fail, type Outcome, ok, REAPPLY, warn } from '../check.ts';
import type { Installation, Process } from '../installation.ts';
import { peerAt } from './peer.ts';

const SOON = 14 * DAY;
const CA_BUNDLE_POLICY = 'graceguard-ca-bundle';

/** The certificates from the leaf up to one that is trusted, or undefined if they lead to none. */
function pathToTrust(
  served: readonly X509Certificate[],
  trusted: readonly X509Certificate[],
): X509Certificate[] | undefined {
  const [first, ...rest] = served;
  if (!first) return undefined;
  if (trusted.some(({ raw }) => raw.equals(first.raw))) return [first];
  const signs = ({ publicKey }: X509Certificate): boolean => first.verify(publicKey);
  const [root] = trusted.filter(signs).sort((a, b) => Date.parse(b.validTo) - Date.parse(a.validTo));
  const above = root ? [root] : rest[0] && signs(rest[0]) && pathToTrust(rest, trusted);
  return above ? [first, ...above] : undefined;
}

/** Issuers renew with a third of a certificate's life left, so one that is short-lived is late only after that. */
function expiry(path: readonly X509Certificate[], now: number, fix: string): Outcome {
  const lives = path.map(({ validFrom, validTo }, index) => ({
    what: index === 0 ? 'The serving certificate' : 'Its CA',
    to: Date.parse(validTo),
    late: Math.min(SOON, (Date.parse(validTo) - Date.parse(validFrom)) / 4),
  }));
  const expired = lives.find(({ to }) => to <= now);
  if (expired) return fail(`${expired.what} expired at ${formatTime(expired.to)}, so requests pass unchecked.`, fix);
  const due = lives.find(({ to, late }) => to - now < late);
  if (due) return warn(`${due.what} expires in ${formatDuration(due.to - now)}.`, fix);
  const left = formatDuration(Math.min(...lives.map(({ to }) => to)) - now);
  return ok(`The caBundle trusts the serving certificate, for another ${left}.`);
}

async function byUrl({ webhooks, view, url }: Installation): Promise<Outcome> {
  const render = offlineCommand('webhook-config', '--url', 'URL', '--ca-file', 'FILE');
  const fix = `Register it again: ${render} | ${kubectl(undefined, 'apply', '-f', '-')}`;
  const peers = await Promise.all(webhooks.map((webhook) => peerAt(url, caBundleOf(webhook) || undefined)));
  const refused = peers.find(({ distrust }) => distrust);
  if (refused)
    return fail(
      `Wrong CA or certificate: the caBundle does not trust what ${new URL(url).host} serves (${refused.distrust}).`,
      fix,
    );
  return expiry(certificatesIn(peers[0]?.cert ?? ''), view.now(), 'Replace the file that --tls-cert names.');
}

function judge(
  { webhooks, view }: Installation,
  service: ServiceName,
  served: X509Certificate[],
  fix: string,
): Outcome {
  if (!served[0]?.checkHost(hostOf(service), { subject: 'never' }))
    return fail(`The TLS Secret has no certificate for ${hostOf(service)}.`, fix);
  const outcomes = webhooks.map((webhook) => {
    const trusted = certificatesIn(caBundleOf(webhook));
    if (trusted.length === 0) return fail(`${webhook.name} has an empty caBundle, so requests pass unchecked.`, fix);
    const path = pathToTrust(served, trusted);
    return path
      ? expiry(path, view.now(), fix)
      : fail(
          `Wrong CA: the caBundle of ${webhook.name} does not trust the certificate, so requests pass unchecked.`,
          fix,
        );
  });
  return outcomes.find(({ status }) => status !== 'ok') ?? (outcomes[0] as Outcome);
}

function fixFor(serve: Process, secret: string): string {
  if (serve.has('--tls-secret'))
    return `serve should repair this itself. It is down, lacks RBAC, or is being overwritten. Run: ${serve.logs}`;
  const describe = kubectl(serve.account.namespace, 'describe', 'certificate', 'graceguard');
  const manual = `Put a current certificate in Secret ${secret}, and its CA in tls.caBundle.`;
  return `${manual} With cert-manager, run: ${describe}`;
}

export const certificate: Check = async (installation) => {
  const { api, service } = installation;
  if (!service) return byUrl(installation);
  const serve = await installation.process('serve');
  const name = serve?.flag('--tls-secret') ?? serve?.volumeOf('--tls-cert')?.secret?.secretName;
  if (!serve || !name) throw new Error(`no Deployment in ${service.namespace} names the certificate's Secret`);
  try {
    const { entries } = await readSecret(api, service.namespace, name);
    return judge(installation, service, certificatesIn(entries['tls.crt'] ?? ''), fixFor(serve, name));
  } catch (error) {
    if (statusOf(error) === 404)
      return fail(
        `Secret ${name} does not exist, so no new pod can start.`,
        serve.has('--tls-secret') ? REAPPLY : fixFor(serve, name),
      );
    // Without access to the Secret, a dry run that reached the webhook still proves this much.
    const receipt = await installation.receipt();
    if (!receipt) throw error;
    return ok(`The API server trusts the serving certificate, which expires at ${formatTime(receipt.expires)}.`);
  }
};

export const caBundle: Check = async (installation) => {
  const { api } = installation;
  if (!(await installation.process('serve'))?.has('--tls-secret')) return undefined;
  if (await installation.denies(CA_BUNDLE_POLICY))
    return ok("The webhook's ServiceAccount can change only its caBundle.");
  const { resources = [] } = (await api.find<{ resources?: { name: string }[] }>({ path: ADMISSION_API })) ?? {};
  if (!resources.some(({ name }) => name === 'validatingadmissionpolicies')) return undefined;
  return warn(
    `ValidatingAdmissionPolicy ${CA_BUNDLE_POLICY} is not active, so the webhook's pod can rewrite its configurations.`,
    REAPPLY,
  );
};
