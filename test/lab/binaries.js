// Finds the programs that the lab needs, or installs them from conda-forge into a cache.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

const KUBERNETES = '1.34.3';

/** Each set is one conda environment. */
const SETS = {
  [`kubernetes-${KUBERNETES}`]: {
    packages: [`kubernetes-server=${KUBERNETES}`, `kubernetes-client=${KUBERNETES}`, 'etcd', 'kubernetes-helm'],
    programs: ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl', 'kubelet', 'helm'],
  },
  opa: { packages: ['opa'], programs: ['opa'], onDemand: true },
};

/** Programs that conda-forge lacks, and the Debian packages that hold them. .ci/run unpacks those into the cache. */
const DEBIAN = { alertmanager: 'prometheus-alertmanager', promtool: 'prometheus' };

export const CONTROL_PLANE = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'];

export const CACHE =
  process.env.GRACEGUARD_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'graceguard');

function onPath(program, folders = (process.env.PATH ?? '').split(delimiter)) {
  return folders
    .filter(Boolean)
    .map((folder) => join(folder, program))
    .find((file) => existsSync(file));
}

function install(name) {
  const prefix = join(CACHE, name);
  const stamp = join(prefix, '.complete');
  if (existsSync(stamp)) return join(prefix, 'bin');
  const installer = ['micromamba', 'mamba', 'conda'].find((program) => onPath(program));
  if (!installer) return undefined;
  console.error(`Installing ${SETS[name].packages.join(', ')} into ${prefix}...`);
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(CACHE, { recursive: true });
  const args = ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...SETS[name].packages];
  if (spawnSync(installer, args, { stdio: ['ignore', 2, 2] }).status !== 0) return undefined;
  writeFileSync(stamp, '');
  return join(prefix, 'bin');
}

/** The path of a program: from KUBEBUILDER_ASSETS, then the cache, then PATH, and otherwise newly installed. */
export function findProgram(program) {
  const name = Object.keys(SETS).find((set) => SETS[set].programs.includes(program));
  if (!name) {
    const names = [program, `prometheus-${program}`];
    return names.map((file) => onPath(file) ?? onPath(file, [join(CACHE, 'debian/usr/bin')])).find(Boolean);
  }
  const cached = existsSync(join(CACHE, name, '.complete')) && join(CACHE, name, 'bin');
  return (
    onPath(program, [process.env.KUBEBUILDER_ASSETS, cached]) ?? onPath(program) ?? onPath(program, [install(name)])
  );
}

/** Why tests that need these programs cannot run, or undefined if they can. For tap's `skip` option. */
export function missing(programs = CONTROL_PLANE) {
  const absent = programs.filter((program) => !findProgram(program));
  if (absent.length === 0) return undefined;
  const packaged = absent.find((program) => DEBIAN[program]);
  if (packaged) return `needs ${packaged} on PATH, as from: apt-get install ${DEBIAN[packaged]}`;
  return `needs ${absent.join(', ')}: put them on PATH or in KUBEBUILDER_ASSETS, or install micromamba, mamba or conda, which fetch them`;
}

/** Installs every set that tests use, so that test files running side by side do not race to. */
export function installAll() {
  for (const { programs, onDemand } of Object.values(SETS))
    if (!onDemand) programs.filter((program) => program !== 'kubelet').every(findProgram);
}
