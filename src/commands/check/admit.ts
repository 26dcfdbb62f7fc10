import jsonPatch from 'fast-json-patch';
import { type JudgeContext, judge } from '../../admission/judge.ts';
import { mutate } from '../../admission/mutate.ts';
import type { Request } from '../../kube/admission/request.ts';
import type { Finding } from '../../rules/finding.ts';

/** The findings of both webhooks, in the API server's order: a pod is validated as the mutation left it. */
export async function admit(request: Request, context: JudgeContext): Promise<Finding[]> {
  const { policy, view, namespaceLabels, now = view.now() } = context;
  const { patch, findings, settings } = mutate(request, { policy, now, namespaceLabels });
  const isPatched = patch.length > 0 && settings.mode !== 'audit';
  // The library's copy separates values that YAML anchors share. structuredClone would not.
  const object = isPatched
    ? jsonPatch.applyPatch(request.object, [...patch], false, false).newDocument
    : request.object;
  return [...findings, ...(await judge({ ...request, object }, context)).findings];
}
