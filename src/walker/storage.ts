import { edgesTo, isPending } from '../diagnosis/blocker.ts';
import {
  diagnoseAttachment,
  diagnoseBinding,
  diagnoseClaim,
  diagnoseVolume,
  failsToAttach,
  withAttacher,
} from '../diagnosis/storage.ts';
import {
  gatherAttacherFacts,
  gatherAttachmentFacts,
  gatherClaimFacts,
  gatherVolumeFacts,
} from '../evidence/storage/facts.ts';
import { gatherBindingFacts } from '../evidence/storage/provisioner.ts';
import { lookUpBoundClaim } from '../evidence/storage/storage.ts';
import type { Answer, Explanation } from '../explain/explanation.ts';
import { addEvidence } from '../explain/finalizers/finalizers.ts';
import { evidenceAbout, gapEvidence } from '../explain/phrases.ts';
import { explainAttachment } from '../explain/storage/attachment.ts';
import { explainBinding } from '../explain/storage/provisioner.ts';
import { explainClaim, explainKept, explainVolume } from '../explain/storage/storage.ts';
import { withUnlistedVolumes } from '../explain/storage/unlisted.ts';
import type { Attachment, Claim, Volume } from '../kube/kinds.ts';
import { isUnbound } from '../kube/storage/volumes.ts';
import { itemsIn, objectsIn } from '../kube/view.ts';
import { truncate } from '../util/text.ts';
import { walkFinalizers } from './finalizers.ts';
import { answerFor, type Walker } from './subject.ts';

export async function walkClaim(claim: Claim, walker: Walker): Promise<Answer> {
  const binding = isUnbound(claim) ? await gatherBindingFacts(claim, walker) : undefined;
  const unbound = binding && diagnoseBinding(binding);
  if (unbound) return answerFor(claim, unbound, explainBinding(unbound, binding), walker);
  if (binding) return walkFinalizers(claim, walker);
  const facts = await gatherClaimFacts(claim, walker.view);
  const blocker = diagnoseClaim(facts, await walker.follow(edgesTo('pod', facts.pods)));
  const gaps = gapEvidence('the pods that may use the PVC', facts.users);
  if (!blocker) return walkFinalizers(claim, walker, (words) => addEvidence(words, gaps));
  return answerFor(claim, blocker, addEvidence(explainClaim(blocker, facts), gaps), walker);
}

export async function walkVolume(volume: Volume, walker: Walker): Promise<Answer> {
  const claim = await lookUpBoundClaim(volume, walker.view);
  const viaClaim = await walker.follow(edgesTo('volume', objectsIn(claim)));
  const facts = await gatherVolumeFacts(volume, claim, viaClaim.some(isPending), walker);
  const edges = [
    ...edgesTo('pod', facts.users ?? []),
    ...edgesTo('attachment', itemsIn(facts.attachments)),
    ...edgesTo('name', facts.provisioner?.records ?? []),
  ];
  const blocker = diagnoseVolume(facts, [...viaClaim, ...(await walker.follow(edges))]);
  const status = volume.status?.message ? [evidenceAbout(volume, truncate(volume.status.message, 500))] : [];
  const checked = (words: Explanation): Explanation => withUnlistedVolumes(words, facts.uncheckedHandle);
  if (!blocker)
    return walkFinalizers(volume, walker, (words) => addEvidence(explainKept(volume, claim) ?? checked(words), status));
  return answerFor(volume, blocker, checked(explainVolume(blocker, facts)), walker);
}

export async function walkAttachment(attachment: Attachment, walker: Walker): Promise<Answer> {
  const facts = await gatherAttachmentFacts(attachment, walker);
  const decided = diagnoseAttachment(
    facts,
    await walker.follow(edgesTo('pod', failsToAttach(facts) ? [] : facts.users)),
  );
  const needsAttacher = decided.failsToAttach || (decided.detach && decided.detach !== 'recover-node');
  const attacher = needsAttacher ? await gatherAttacherFacts(facts, walker) : undefined;
  const blocker = attacher ? withAttacher(decided, attachment, attacher) : decided;
  return answerFor(attachment, blocker, explainAttachment(blocker, facts, attacher), walker);
}
