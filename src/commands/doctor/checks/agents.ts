import { whyIgnored } from '../../../evidence/nodes/node-report.ts';
import { nameOf } from '../../../kube/kinds.ts';
import { kubectl } from '../../../kube/kubectl.ts';
import { REPORT_API_VERSION } from '../../../kube/nodes/node-report.ts';
import { listNames, plural } from '../../../util/text.ts';
import { type Check, fail, type Outcome, ok, REAPPLY, warn } from '../check.ts';
import { AGENT_NAME, type Installation } from '../installation.ts';

/** An agent empties its report when no pod is stuck. An old report that is not empty is from a dead agent. */
async function ofReports({ view }: Installation, logs: string): Promise<Outcome | undefined> {
  const lookup = await view.list('NodeReport');
  if (lookup.state === 'unknown') throw new Error(`NodeReports: ${lookup.reason}`);
  const reports = lookup.value;
  const stale = reports.filter((report) => report.status?.pods?.length && whyIgnored(report, undefined, view.now()));
  if (stale.length > 0) return warn(`The agent has stopped reporting on ${listNames(stale.map(nameOf))}.`, logs);
  const blind = reports.filter(({ status }) => status?.gaps?.some(({ code }) => code === 'cgroups'));
  return blind.length > 0
    ? warn(`The agent cannot read the pods' cgroups on ${listNames(blind.map(nameOf))}.`, logs)
    : undefined;
}

export const agents: Check = async (installation) => {
  const { api, service } = installation;
  const namespace = service?.namespace ?? '';
  const served = await api.find({ path: `/apis/${REPORT_API_VERSION}` });
  if (served && !(await installation.denies(AGENT_NAME)))
    return fail(
      `ValidatingAdmissionPolicy ${AGENT_NAME} is not active, so an agent can write another node's report.`,
      REAPPLY,
    );
  const agent = await installation.agent().catch((error: unknown) => (served ? Promise.reject(error) : undefined));
  if (!agent) return undefined;
  if (!served) return fail('The NodeReport CRD is missing, so the agents cannot report.', REAPPLY);

  const { desiredNumberScheduled: wanted, numberReady: ready } = agent.status;
  const describe = `Run: ${kubectl(namespace, 'describe', 'daemonset', AGENT_NAME)}`;
  if (ready === 0) return fail('No agent is running.', `Its namespace must allow privileged pods. ${describe}`);
  if (ready < wanted) return warn(`The agent runs on ${ready} of ${plural(wanted, 'node')}.`, describe);
  const logs = `Run: ${kubectl(namespace, 'logs', '-l', `app.kubernetes.io/name=${AGENT_NAME}`, '--prefix')}`;
  return (
    (await ofReports(installation, logs)) ??
    ok(`The agent runs on ${plural(ready, 'node')}, and each can write only its own report.`)
  );
};
