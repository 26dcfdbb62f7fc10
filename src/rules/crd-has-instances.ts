import { apiResourceIn, typeIn } from '../kube/discovery.ts';
import { fullName, isTerminating, type KubeObject, readObject } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { itemsIn } from '../kube/view.ts';
import { plural } from '../util/text.ts';
import { parseTime } from '../util/time.ts';
import type { Rule } from './rule.ts';
import { deletesOf } from './shared/deletes.ts';
import { orTeardown } from './shared/wording.ts';

export const crdHasInstances: Rule = {
  id: 'crd-has-instances',
  summary: 'Deleting a CRD deletes all of its objects in every namespace. Objects with finalizers can block it.',
  action: 'warn',
  triggers: [deletesOf('apiextensions.k8s.io', 'customresourcedefinitions')],

  async check({ name, oldObject }, { view, diagnosis }) {
    const crd = readObject('CustomResourceDefinition', oldObject ?? {});
    const resource = isTerminating(crd) ? undefined : apiResourceIn(crd);
    if (!resource) return [];
    const list = await view.list(typeIn(resource));
    // An object that was just deleted is part of an ordinary uninstall.
    const isJustDeleted = ({ metadata }: KubeObject): boolean =>
      view.now() - (parseTime(metadata.deletionTimestamp) ?? 0) < diagnosis.stuckAfter;
    const instances = itemsIn(list).filter((each) => !isJustDeleted(each));
    if (instances.length === 0) return [];
    const finalized = instances.filter(({ metadata }) => metadata.finalizers?.length);
    const amount = `${list.state === 'found' ? '' : 'at least '}${plural(instances.length, 'custom resource')}`;
    return {
      message: (aside) =>
        `Deleting CRD ${name} also deletes ${amount}` +
        (finalized.length > 0
          ? `. Finalizers on ${finalized.length} of them${aside(finalized.map(fullName))} can block the deletion.`
          : `${aside(instances.map(fullName))}.`),
      fix: `To see which still exist: ${kubectl(undefined, 'get', name, '-A')}`,
      operation: finalized.length > 0 ? orTeardown(undefined, `crd/${name}`) : undefined,
    };
  },
};
