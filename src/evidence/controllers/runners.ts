// What runs in a cluster, indexed so that each question looks only at what could answer it.
import { nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { podSpecOf } from '../../kube/pods/workload.ts';
import { groupBy } from '../../util/collections.ts';
import { type Clue, Names } from './clues.ts';
import { type Account, userNameOf } from './rbac.ts';

/** A Deployment, StatefulSet or DaemonSet, or a pod that belongs to none. */
export type Runner = Workload | Pod;

export function accountOf(runner: Runner): Account {
  const name = podSpecOf(runner.kind ?? '', runner)?.serviceAccountName || 'default';
  return { namespace: runner.metadata.namespace ?? '', name };
}

export function imagesOf(runner: Runner | undefined): readonly string[] {
  return (runner as Workload | undefined)?.repositories ?? [];
}

export function isScaledToZero(runner: Runner | undefined): boolean {
  return (runner as Workload | undefined)?.spec?.replicas === 0;
}

function allNamesOf(runner: Runner): Names {
  const { namespace, name } = accountOf(runner);
  return new Names([
    nameOf(runner),
    namespace,
    name,
    ...imagesOf(runner),
    ...Object.values(runner.metadata.labels ?? {}),
  ]);
}

export class Runners {
  readonly all: readonly Runner[];
  readonly #byUser: ReadonlyMap<string, readonly Runner[]>;
  readonly #byClues = new Map<string, string[]>();

  constructor(all: readonly Runner[]) {
    this.all = all;
    this.#byUser = groupBy(all, (runner) => userNameOf(accountOf(runner)));
  }

  runningAs(user: string): readonly Runner[] {
    return this.#byUser.get(user) ?? [];
  }

  /** The users of those that have any name that fits any clue. */
  usersFitting(clues: readonly Clue[]): readonly string[] {
    const key = JSON.stringify(clues);
    const fits = (runner: Runner): boolean => {
      const names = allNamesOf(runner);
      return clues.some((clue) => names.fit(clue));
    };
    const users = this.#byClues.get(key) ?? this.all.filter(fits).map((runner) => userNameOf(accountOf(runner)));
    this.#byClues.set(key, users);
    return users;
  }

  usersWhere(matches: (runner: Runner) => boolean): string[] {
    return this.all.filter(matches).map((runner) => userNameOf(accountOf(runner)));
  }
}
