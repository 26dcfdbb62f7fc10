// A CycloneDX list of the code that is shipped. `npm sbom` cannot make it: npm takes it all for development tools.
import { randomUUID } from 'node:crypto';
import { PROJECT, readJson } from './project.js';

/** These entries of `process.versions` are not libraries. */
const NOT_PARTS = ['node', 'modules', 'napi', 'unicode', 'cldr', 'tz'];

/** @type {(project: { name: string, version: string, license: string }) => Record<string, unknown> & { purl: string }} */
function npmComponent({ name, version, license }) {
  const purl = `pkg:npm/${name.replace('@', '%40')}@${version}`;
  return { type: 'library', 'bom-ref': purl, name, version, purl, licenses: [{ expression: license }] };
}

function bundledPackages() {
  const locked = readJson('package-lock.json').packages;
  /** @type {string[]} */
  const folders = readJson('dist/bundled-packages.json');
  const components = folders.map((folder) => {
    const content = Buffer.from(locked[folder].integrity.replace('sha512-', ''), 'base64').toString('hex');
    return { ...npmComponent(readJson(`${folder}/package.json`)), hashes: [{ alg: 'SHA-512', content }] };
  });
  // One version of a package may be installed in several folders.
  return [...new Map(components.map((component) => [component.purl, component])).values()];
}

function nodeRuntime() {
  const purl = `pkg:generic/node@${process.versions.node}`;
  return {
    type: 'platform',
    'bom-ref': purl,
    name: 'node',
    version: process.versions.node,
    description: 'Only in the standalone binaries.',
    purl,
    cpe: `cpe:2.3:a:nodejs:node.js:${process.versions.node}:*:*:*:*:*:*:*`,
    licenses: [{ expression: 'MIT' }],
    components: Object.entries(process.versions).flatMap(([name, version]) =>
      version && !NOT_PARTS.includes(name) ? { type: 'library', name, version } : [],
    ),
  };
}

export function sbom() {
  const component = { ...npmComponent(PROJECT), type: 'application', description: PROJECT.description };
  const components = [...bundledPackages(), nodeRuntime()];
  return {
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    serialNumber: `urn:uuid:${randomUUID()}`,
    version: 1,
    metadata: { timestamp: new Date().toISOString(), component },
    components,
    dependencies: [{ ref: component.purl, dependsOn: components.map(({ purl }) => purl) }],
  };
}
