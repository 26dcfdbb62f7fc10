import { unique } from '../util/collections.ts';
import type { Namespace } from './kinds.ts';

export function namespaceConditionMessage({ status }: Namespace, type: string): string | undefined {
  const condition = status?.conditions?.find((each) => each.type === type && each.status === 'True');
  return condition && (condition.message ?? type);
}

/** Whether the namespace controller reports that it cannot finish. Each of its conditions is bad when True. */
export function reportsBlocker({ status }: Namespace): boolean {
  return Boolean(status?.conditions?.some((each) => each.type?.startsWith('Namespace') && each.status === 'True'));
}

/** Such as `pods` and `widgets.example.com`. */
export function remainingResources(namespace: Namespace): string[] {
  const counted = namespaceConditionMessage(namespace, 'NamespaceContentRemaining')?.matchAll(
    /([a-z0-9.-]+?)\.? has \d+ resource/g,
  );
  const failed = namespaceConditionMessage(namespace, 'NamespaceDeletionContentFailure')?.matchAll(
    /for gvr: ([a-z0-9.-]*)\/\w+, Resource=([a-z0-9-]+)/g,
  );
  return unique([
    ...[...(counted ?? [])].map(([, resource = '']) => resource),
    ...[...(failed ?? [])].map(([, group, resource = '']) => (group ? `${resource}.${group}` : resource)),
  ]);
}
