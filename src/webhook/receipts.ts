import { receiptText } from '../admission/receipt.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import type { PolicyStore } from '../policy/store.ts';
import { expiryOf, type KeyPair } from '../tls/certificates.ts';
import type { Reviewer, Route } from './server.ts';

export function givingReceipts(reviewer: Reviewer, policies: PolicyStore, keyPair: () => KeyPair): Reviewer {
  const wrap =
    (route: Route): Reviewer[Route] =>
    (request) => {
      const answer = reviewer[route](request);
      if (!request.dryRun || request.object?.metadata.annotations?.[ANNOTATIONS.receipt] === undefined) return answer;
      const { current, rejection } = policies;
      const receipt = receiptText({
        route,
        mode: current.base.mode,
        policy: current.digest,
        policyRejected: rejection !== undefined,
        workloads: current.judgedResources,
        expires: expiryOf(keyPair()),
      });
      return Promise.resolve(answer).then(({ response, ...review }) => ({
        ...review,
        response: { ...response, warnings: [receipt, ...(response.warnings ?? [])] },
      }));
    };
  return { validate: wrap('validate'), mutate: wrap('mutate') };
}
