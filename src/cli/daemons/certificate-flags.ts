import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Api } from '../../cluster/client/api.ts';
import type { ServiceName } from '../../cluster/client/webhook-configurations.ts';
import { insidePod } from '../../cluster/kubeconfig/kubeconfig.ts';
import { type CertificateSource, certificateFiles } from '../../tls/certificates.ts';
import { UserError } from '../../util/errors.ts';
import type { Logger } from '../../util/logger.ts';
import { SECOND } from '../../util/time.ts';
import { durationOption } from '../flags.ts';
import { type DaemonFlags, hostFrom } from './daemon.ts';
import { selfSigned } from './first-run.ts';

export interface CertificateFlags extends DaemonFlags {
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsSecret?: string;
  readonly tlsOverlap: number;
  readonly service?: ServiceName;
}

function serviceName(text: string): ServiceName {
  const [, namespace, name] = /^([a-z0-9-]+)\/([a-z0-9-]+)$/.exec(text) ?? [];
  if (!namespace || !name) throw new InvalidArgumentError('Give NAMESPACE/NAME.');
  return { namespace, name };
}

async function selfManaged(flags: CertificateFlags, api: Api | undefined, log: Logger): Promise<CertificateSource> {
  const { tlsSecret: secret, service, tlsOverlap: overlap } = flags;
  if (!secret || !service) throw new UserError('--tls-secret and --service must be used together.');
  if (!api) throw new UserError('--tls-secret needs a cluster: pass --kubeconfig.');
  if (overlap < SECOND) throw new UserError('--tls-overlap must be at least 1s.');
  const { managedCertificate } = await import('../../tls/cert-rotator.ts');
  return managedCertificate({ api, service, secret, overlap, log });
}

export async function certificateFrom(
  flags: CertificateFlags,
  api: Api | undefined,
  log: Logger,
): Promise<CertificateSource> {
  if (flags.tlsSecret || flags.service) return selfManaged(flags, api, log);
  if (flags.tlsCert && flags.tlsKey) return certificateFiles(flags.tlsCert, flags.tlsKey);
  if (flags.tlsCert || flags.tlsKey) throw new UserError('--tls-cert and --tls-key must be used together.');
  if (insidePod())
    throw new UserError(
      'in a pod, serve needs a certificate that the API server trusts: ' +
        'pass --tls-secret and --service, or --tls-cert and --tls-key.',
    );
  return selfSigned(hostFrom(flags));
}

export function withCertificateFlags(command: Command): Command {
  return command
    .option('--tls-cert <file>', 'the certificate, reloaded on change (default: a self-signed one)')
    .option('--tls-key <file>', 'the key for --tls-cert')
    .addOption(
      new Option(
        '--tls-secret <name>',
        'create and rotate certificates in this Secret, and keep the caBundle current',
      ).conflicts(['tlsCert', 'tlsKey']),
    )
    .option(
      '--service <namespace/name>',
      'with --tls-secret: the webhook Service, in the same namespace as the Secret',
      serviceName,
    )
    .addOption(
      durationOption(
        '--tls-overlap <duration>',
        'with --tls-secret: the wait between the steps of a CA rotation',
        '10m',
      ),
    );
}
