// The archive for each platform, and the krew manifest that lists them.
import { createWriteStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';
import { stringify } from 'yaml';
import { buildBinary, nodeLicence } from './binary.js';
import { PROJECT } from './project.js';

const PREFIX = `kubectl-graceguard-${PROJECT.version}-`;

/** krew refuses an archive with a link in it. */
const COMPLETION = `#!/bin/sh
exec "\${0%/*}/kubectl-graceguard" __complete "$@"
`;

const CAVEATS = `For completion, save this script on your PATH as kubectl_complete-graceguard:
  #!/bin/sh
  exec kubectl-graceguard __complete "$@"
`;

/** @type {(os: string) => string} */
const binaryName = (os) => (os === 'windows' ? 'kubectl-graceguard.exe' : 'kubectl-graceguard');

/** In Go's words, as krew has them. Undefined for any other file, or another version's archive. @param {string} file */
export function platformOf(file) {
  const [, os, arch] = (file.startsWith(PREFIX) && /^(\w+)-(\w+)\.tar\.gz$/.exec(file.slice(PREFIX.length))) || [];
  return os && arch ? { os, arch } : undefined;
}

/** For this platform. @type {(folder: string, work: string) => Promise<void>} */
export async function buildArchive(folder, work) {
  const os = process.platform.replace('win32', 'windows');
  const binary = join(work, binaryName(os));
  const licences = `${readFileSync('dist/bundle/LICENSES.txt', 'utf8')}\n${nodeLicence()}`;
  buildBinary(binary);
  const tar = pack();
  tar.entry({ name: binaryName(os), mode: 0o755 }, readFileSync(binary));
  if (os !== 'windows') tar.entry({ name: 'kubectl_complete-graceguard', mode: 0o755 }, COMPLETION);
  tar.entry({ name: 'LICENSE', mode: 0o644 }, readFileSync('LICENSE'));
  tar.entry({ name: 'LICENSES.txt', mode: 0o644 }, licences);
  tar.finalize();
  const name = `${PREFIX}${os}-${process.arch.replace('x64', 'amd64')}.tar.gz`;
  await pipeline(tar, createGzip(), createWriteStream(join(folder, name)));
}

/**
 * With no `url`, each archive has only its file name, and krew needs `--archive`.
 * @type {(sums: Map<string, string>, url: string | undefined) => string}
 */
export function krewManifest(sums, url) {
  const platforms = [...sums].flatMap(([file, sha256]) => {
    const matchLabels = platformOf(file);
    const uri = url ? `${url.replace(/\/$/, '')}/${file}` : file;
    return matchLabels ? { selector: { matchLabels }, uri, sha256, bin: binaryName(matchLabels.os) } : [];
  });
  return stringify({
    apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
    kind: 'Plugin',
    metadata: { name: PROJECT.name },
    spec: {
      version: `v${PROJECT.version}`,
      shortDescription: 'Explain and resolve stuck deletions safely',
      description: `${PROJECT.description}.`,
      caveats: CAVEATS,
      platforms,
    },
  });
}
