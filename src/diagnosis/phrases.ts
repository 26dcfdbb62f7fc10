// Temporary, for callers that are not yet converted.
export {
  errorEvidence as quoted,
  evidenceAbout as about,
  fenceStep,
  gapEvidence as gap,
  liftFenceStep as liftStep,
  listWebhooksCommand,
  timeAgo as ago,
  unreachableNodeSteps as stepsForSilentNode,
} from '../explain/phrases.ts';
