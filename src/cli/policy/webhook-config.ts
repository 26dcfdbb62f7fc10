import type { Command } from 'commander';
import { type Registration, webhookConfigurations } from '../../admission/registration.ts';
import { readTextSync } from '../../files/text.ts';
import { MANIFEST_FORMATS } from '../../output/manifests.ts';
import { certificatesIn } from '../../tls/certificates.ts';
import { unique } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { examples, outputOption, policyFrom, repeated } from '../flags.ts';
import { warn } from '../stderr.ts';

interface ConfigFlags {
  readonly policy?: string;
  readonly url?: string;
  readonly service?: string;
  readonly caFile?: string;
  readonly skipNamespace?: readonly string[];
  readonly output: keyof typeof MANIFEST_FORMATS;
}

function endpointFrom({ url, service }: ConfigFlags): Registration['endpoint'] {
  if (Boolean(url) === Boolean(service))
    throw new UserError('give either --url URL --ca-file FILE, or --service NS/NAME.');
  if (url) {
    if (!/^https:\/\/[^?#@]+$/.test(url) || !URL.canParse(url))
      throw new UserError(`--url must be an https URL with no query, not "${url}".`);
    return { url };
  }
  const [, namespace, name, port = '443'] = /^([a-z0-9-]+)\/([a-z0-9-]+)(?::(\d{1,5}))?$/.exec(service ?? '') ?? [];
  if (!namespace || !name) throw new UserError(`--service must be NS/NAME or NS/NAME:PORT, not "${service}".`);
  return { service: { namespace, name, port: Number(port) } };
}

async function printConfig(flags: ConfigFlags): Promise<void> {
  const endpoint = endpointFrom(flags);
  const own = 'service' in endpoint ? [endpoint.service.namespace] : [];
  const skipNamespaces = unique([...own, ...(flags.skipNamespace ?? [])]);
  const caBundle = flags.caFile && certificatesIn(readTextSync(flags.caFile)).join('');
  if (flags.caFile && !caBundle) throw new UserError(`${flags.caFile} has no PEM certificate.`);
  const items = webhookConfigurations({ endpoint, caBundle, skipNamespaces }, await policyFrom(flags));
  if (!flags.caFile)
    warn('without --ca-file, the API server must already trust the certificate. If not, it skips the webhook.');
  process.stdout.write(MANIFEST_FORMATS[flags.output](items));
}

export function register(program: Command): void {
  const command = program
    .command('webhook-config')
    .description('print the two webhook configurations that register graceguard')
    .option('--url <url>', "the webhook's URL, if it runs outside the cluster")
    .option('--service <namespace/name[:port]>', "the webhook's Service; its namespace is left unchecked")
    .option('--ca-file <file>', 'the CA that signed the serving certificate')
    .option('--policy <path>', 'a policy file or folder, to register the kinds in its workloads and its customRules')
    .option('--skip-namespace <name>', 'a namespace to leave unchecked (repeatable)', repeated)
    .addOption(outputOption(Object.keys(MANIFEST_FORMATS)));
  examples(command, [
    '$0 webhook-config --url https://127.0.0.1:8443 --ca-file ca.crt | kubectl apply -f -',
    '$0 webhook-config --service graceguard/graceguard --ca-file ca.crt --policy policy.yaml',
  ]).action(printConfig);
}
