import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { ROOT } from '#test/support/cli.js';
import { run, scratch } from '#test/support/process.js';
import { findProgram } from './binaries.js';
import { LabClient } from './client.js';

export const CHART = join(ROOT, 'deploy/chart');

export function objectsIn(yaml) {
  return parseAllDocuments(yaml)
    .map((document) => document.toJS())
    .filter(Boolean);
}

/** Runs Helm with none of the user's settings. `values` is an object, or the text of a values file. */
export function helm(args, values) {
  const home = scratch();
  const file = join(home, 'values.yaml');
  if (values) writeFileSync(file, typeof values === 'string' ? values : JSON.stringify(values));
  const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home, KUBECACHEDIR: home };
  return run(findProgram('helm'), [...args, ...(values ? ['--values', file] : [])], { env });
}

/** `objects` is empty where Helm refused. */
export async function render(values = {}, namespace = 'guard') {
  const result = await helm(['template', 'graceguard', CHART, '-n', namespace, '--kube-version=1.34.0'], values);
  const objects = objectsIn(result.stdout);
  const find = (kind, name = 'graceguard') => objects.find((one) => one.kind === kind && one.metadata.name === name);
  return { ...result, objects, find };
}

/** A kubeconfig and a client with a real token of a service account. */
export async function actAs(lab, namespace, name) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const { token } = (await lab.admin.must('POST', path, { spec: {} })).status;
  return {
    kubeconfig: lab.kubeconfig(name, { user: { token }, namespace }),
    client: new LabClient(lab.url, lab.ca, token),
  };
}

/** Creates the account and roles of the plain manifests, and gives a kubeconfig for it. */
export async function shippedAccount(lab) {
  const objects = ['namespace.yaml', 'graceguard.yaml'].flatMap((file) =>
    objectsIn(readFileSync(join(ROOT, 'deploy/manifests', file), 'utf8')),
  );
  for (const object of objects.filter(({ kind }) => /^(Namespace|ServiceAccount)$|Role/.test(kind))) {
    const { kind, metadata } = object;
    if (!(await lab.admin.find(kind, metadata.name, metadata.namespace))) await lab.admin.create(object);
  }
  return (await actAs(lab, 'graceguard', 'graceguard')).kubeconfig;
}
