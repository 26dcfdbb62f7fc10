// The files that are derived from the source, and what each should hold.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { nodeReportCrd } from './node-report-crd.js';
import { picture } from './picture.js';
import { valuesSchema } from './values-schema.js';

/** Built files do not exist when the scripts are type-checked. @type {(path: string) => Promise<any>} */
const load = (path) => import(new URL(`../${path}`, import.meta.url).href);

/** @type {typeof import('../src/policy/schema.js')} */
const { policySchema } = await load('dist/policy/schema.js');
/** @type {typeof import('../src/admission/registration.js')} */
const { webhookConfigurations } = await load('dist/admission/registration.js');
/** @type {typeof import('../src/kube/rbac.js')} */
const { PERMISSIONS } = await load('dist/kube/rbac.js');
/** @type {typeof import('../src/util/collections.js')} */
const { groupBy } = await load('dist/util/collections.js');
const { matchableKinds } = await load('dist/policy/workloads.js');
const { CUSTOM_CONDITIONS } = await load('dist/admission/custom-routes.js');
const { MODES } = await load('dist/rules/finding.js');
const { DURATION_PATTERN } = await load('dist/util/time.js');
const { NODE_REPORT, REPORT_API_VERSION } = await load('dist/kube/nodes/node-report.js');
const { LOG_LEVELS } = await load('dist/daemon/log.js');
const { findProgram, missing } = await load('test/lab/binaries.js');

/** @type {(value: unknown) => string} */
const json = (value) => `${JSON.stringify(value, null, 2)}\n`;

/** @type {(source: string, documents: unknown[]) => string} */
const yaml = (source, documents) =>
  `# Made by \`npm run generate\` from ${source}. Do not edit.\n${documents
    .map((document) => stringify(document, { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false }))
    .join('---\n')}`;

/** RBAC rules, by scope. @type {(rights: readonly import('../src/kube/rbac.js').Permission[]) => object} */
const rulesOf = (rights) =>
  Object.fromEntries(
    [...groupBy(rights, ({ scope }) => scope)].map(([scope, inScope]) => [
      scope,
      [...groupBy(inScope, ({ group, verbs, name }) => `${group} ${verbs} ${name}`).values()].map((alike) => ({
        apiGroups: [alike[0].group],
        resources: alike.map(({ resource }) => resource),
        ...(alike[0].name && { resourceNames: [alike[0].name] }),
        verbs: alike[0].verbs,
      })),
    ]),
  );

function manifests() {
  if (missing(['helm'])) throw new Error(`rendering the manifests ${missing(['helm'])}`);
  const chart = fileURLToPath(new URL('../deploy/chart', import.meta.url));
  const args = ['template', 'graceguard', chart, '--namespace=graceguard', '--kube-version=1.34.0'];
  // Written afresh, since versions of Helm differ in blank lines and comments.
  const objects = parseAllDocuments(execFileSync(findProgram('helm'), args, { encoding: 'utf8' }));
  return yaml('deploy/chart', objects.map((document) => document.toJS()).filter(Boolean));
}

function exportedExample() {
  const cwd = fileURLToPath(new URL('..', import.meta.url));
  const args = ['dist/cli/main.js', 'admission-policy', '--policy', 'examples/policy-in-git/policy'];
  return execFileSync(process.execPath, args, { cwd, encoding: 'utf8', stdio: 'pipe' });
}

/** In order: the manifests are rendered from the files before them. @type {Record<string, () => string>} */
export const DERIVED = {
  'policies/policy.schema.json': () => json(policySchema()),
  'deploy/chart/values.schema.json': () =>
    json(
      valuesSchema(policySchema(), {
        modes: MODES,
        logLevels: LOG_LEVELS,
        duration: DURATION_PATTERN,
        kinds: matchableKinds(),
      }),
    ),
  'deploy/chart/files/defaults.yaml': () =>
    yaml('values.yaml', [parse(readFileSync(new URL('../deploy/chart/values.yaml', import.meta.url), 'utf8'))]),
  'deploy/chart/files/webhooks.yaml': () => {
    const service = { namespace: 'graceguard', name: 'graceguard', port: 443 };
    const items = webhookConfigurations({ endpoint: { service }, skipNamespaces: [service.namespace] });
    return yaml('src/admission/registration.ts', [{ items, custom: CUSTOM_CONDITIONS }]);
  },
  'deploy/chart/files/rights.yaml': () =>
    yaml('src/kube/rbac.ts', [
      Object.fromEntries(Object.entries(PERMISSIONS).map(([feature, rights]) => [feature, rulesOf(rights)])),
    ]),
  'deploy/chart/files/node-report.yaml': () =>
    yaml('src/kube/nodes/node-report.ts', [nodeReportCrd(REPORT_API_VERSION, NODE_REPORT)]),
  'deploy/manifests/graceguard.yaml': manifests,
  'examples/policy-in-git/exported/admission-policies.yaml': exportedExample,
  'docs/images/why.svg': picture,
};
