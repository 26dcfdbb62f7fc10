// Follows the webhook configurations to the rest of an installation, so that `doctor` needs no flags to find it.
import { type Receipt, receiptsIn } from '../../admission/receipt.ts';
import type { Api } from '../../cluster/client/api.ts';
import {
  type Deployment,
  dryRunPod,
  ownDeployments,
  type PodVolume,
  readConfigMap,
} from '../../cluster/client/inspection.ts';
import { pathOf } from '../../cluster/client/paths.ts';
import { ADMISSION_API, type ServiceName, type Webhook } from '../../cluster/client/webhook-configurations.ts';
import { liveView } from '../../cluster/views/live.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { NAME_LABEL, selects } from '../../kube/selector.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import { isPolicyFile, parsePolicy } from '../../policy/load.ts';
import { Policy } from '../../policy/policy.ts';
import type { Mode } from '../../rules/finding.ts';

export const AGENT_NAME = 'graceguard-agent';
export const POLICIES = `${ADMISSION_API}/validatingadmissionpolicies`;
export const BINDINGS = `${ADMISSION_API}/validatingadmissionpolicybindings`;

export interface Binding {
  readonly spec: { readonly policyName: string; readonly validationActions?: readonly string[] };
}

type Command = 'serve' | 'watchdog';

/** A container that runs `serve` or `watchdog`. */
export interface Process {
  readonly account: ServiceName;
  /** The command that prints its log. */
  readonly logs: string;
  has(flag: string): boolean;
  flag(name: string): string | undefined;
  /** The volume that holds the path which a flag gives. */
  volumeOf(flag: string): PodVolume | undefined;
}

interface Agent {
  readonly account: ServiceName;
  readonly status: { readonly desiredNumberScheduled: number; readonly numberReady: number };
}

interface Delivery {
  readonly namespace: string;
  readonly receipts: readonly Receipt[];
  readonly refusal: string | undefined;
}

export function processIn({ metadata, spec }: Deployment, command: Command): Process | undefined {
  const { namespace } = metadata;
  const { containers, volumes, serviceAccountName = 'default' } = spec.template.spec;
  const container = containers.find(({ args }) => args?.[0] === command);
  if (!container) return undefined;
  const words = (container.args ?? []).flatMap((arg) => /^(--[^=]+)=(.*)$/.exec(arg)?.slice(1) ?? [arg]);
  const has = (flag: string): boolean => words.includes(flag);
  const given = (flag: string): string | undefined => (has(flag) ? words[words.lastIndexOf(flag) + 1] : undefined);
  return {
    account: { namespace, name: serviceAccountName },
    logs: kubectl(namespace, 'logs', `deployment/${metadata.name}`, '-c', container.name),
    has,
    flag: given,
    volumeOf(flag) {
      const mount = container.volumeMounts?.find(({ mountPath }) => `${given(flag)}/`.startsWith(`${mountPath}/`));
      return volumes?.find(({ name }) => name === mount?.name);
    },
  };
}

/** Each part is read when a check first asks, so missing RBAC affects only the checks that need it. */
export class Installation {
  readonly api: Api;
  readonly view: ClusterView;
  readonly webhooks: readonly Webhook[];
  /** Undefined where the webhooks call a URL. */
  readonly service: ServiceName | undefined;
  readonly url: string;
  /** Where the dry run is made. */
  readonly preferredNamespace: string;
  #deployments: Promise<Deployment[]> | undefined;
  #delivery: Promise<Delivery> | undefined;

  constructor(api: Api, webhooks: readonly Webhook[], namespace: string) {
    this.api = api;
    this.view = liveView(api);
    this.webhooks = webhooks;
    this.service = webhooks[0]?.clientConfig.service;
    this.url = webhooks[0]?.clientConfig.url ?? '';
    this.preferredNamespace = namespace;
  }

  async process(command: Command): Promise<Process | undefined> {
    if (!this.service) return undefined;
    this.#deployments ??= ownDeployments(this.api, this.service.namespace);
    return (await this.#deployments).map((deployment) => processIn(deployment, command)).find(Boolean);
  }

  async agent(): Promise<Agent | undefined> {
    if (!this.service) return undefined;
    const { namespace } = this.service;
    const daemonSet = await this.api.find<Pick<Agent, 'status'>>({ path: pathOf('DaemonSet', namespace, AGENT_NAME) });
    return daemonSet && { account: { namespace, name: AGENT_NAME }, status: daemonSet.status };
  }

  /** Whether a ValidatingAdmissionPolicy exists, and a binding of the same name makes it deny. */
  async denies(name: string): Promise<boolean> {
    const policy = await this.api.find({ path: `${POLICIES}/${name}` });
    const binding = await this.api.find<Binding>({ path: `${BINDINGS}/${name}` });
    return Boolean(policy && binding?.spec.validationActions?.includes('Deny'));
  }

  /** The policy that a process would load now, or undefined if it is not in a ConfigMap. Rejects if it is not valid. */
  async policyOf(process: Process): Promise<Policy | undefined> {
    const mode = process.flag('--mode') as Mode | undefined;
    const [path, name] = [process.flag('--policy'), process.volumeOf('--policy')?.configMap?.name];
    if (!name) return path ? undefined : new Policy({}, mode);
    const data = await readConfigMap(this.api, process.account.namespace, name);
    const named = Object.keys(data).filter((file) => path?.endsWith(`/${file}`));
    const files = named.length > 0 ? named : Object.keys(data).filter(isPolicyFile).sort();
    return parsePolicy(
      files.map((file) => ({ file, text: data[file] ?? '' })),
      `ConfigMap ${name}`,
      mode,
    );
  }

  /** Whether requests in a namespace are sent to every webhook. */
  async covers(namespace: string, webhooks = this.webhooks): Promise<boolean> {
    const labels = objectIn(await this.view.get('Namespace', namespace))?.metadata.labels;
    return webhooks.every(({ namespaceSelector = {} }) =>
      selects(namespaceSelector, labels ?? { [NAME_LABEL]: namespace }),
    );
  }

  /** The result of a dry run that asks each webhook for a receipt. */
  delivery(): Promise<Delivery> {
    this.#delivery ??= this.#deliver();
    return this.#delivery;
  }

  /** Undefined if the dry run failed. */
  async receipt(): Promise<Receipt | undefined> {
    return (await this.delivery().catch(() => undefined))?.receipts[0];
  }

  async #deliver(): Promise<Delivery> {
    for (const namespace of [this.preferredNamespace, 'default']) {
      if (!(await this.covers(namespace))) continue;
      const { warnings, refusal } = await dryRunPod(this.api, namespace);
      return { namespace, receipts: receiptsIn(warnings), refusal };
    }
    throw new Error(`the webhooks skip namespace ${this.preferredNamespace}. Name one that they cover with -n`);
  }
}
