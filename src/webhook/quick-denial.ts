// A prune can send hundreds of deletes at once. If each waited for every rule's lists, the API server would give up on
// the webhook and allow them all. So a delete that is protected, or over the limit, is denied before anything is listed.
import { isDenied, type Judgement, judge } from '../admission/judge.ts';
import type { JudgeContext } from '../admission/run-rule.ts';
import type { Request } from '../kube/admission/request.ts';
import { around, omitted } from '../kube/view.ts';
import { deletionProtection } from '../rules/deletion-protection.ts';
import { countedIn, limitOf, massDeletion } from '../rules/mass-deletion.ts';

/** For a delete that mass-deletion counts. It holds a place within the limit while `judgeInFull` runs. */
export async function judgeQuicklyFirst(
  request: Request,
  context: JudgeContext,
  judgeInFull: () => Promise<Judgement>,
): Promise<Judgement> {
  const view = around(context.view, async ({ name }, ask) => (name === undefined ? omitted('not listed yet') : ask()));
  const { deletes } = context;
  const [caller, object] = [request.user.username, request.dryRun ? undefined : countedIn(request)];
  for (let isRepeat = false; ; isRepeat = true) {
    // As a dry run, it is not counted yet.
    const quick = await judge(
      { ...request, dryRun: true },
      { ...context, view, rules: [deletionProtection, massDeletion] },
    );
    if (isDenied(quick)) return { ...quick, findings: quick.findings.filter(({ action }) => action === 'deny') };
    if (!deletes || object === undefined) return judgeInFull();
    const limit = limitOf(quick.settings.rule(massDeletion).options);
    const isOver = deletes.waitFor(caller, object, limit, context.now ?? view.now()) > 0;
    // Deletes that arrive together are judged together, so another may have just taken the last place.
    if (!isOver || isRepeat) {
      const free = deletes.hold(caller, object, limit);
      return judgeInFull().finally(free);
    }
  }
}
