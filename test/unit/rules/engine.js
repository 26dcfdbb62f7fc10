// Puts a case through the real engine.
import { readdirSync } from 'node:fs';
import { judge } from '#src/admission/judge.js';
import { parseReview } from '#src/admission/review.js';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { KINDS } from '#src/kube/kinds.js';
import { cutShort, emptyView, failed, lookupKey } from '#src/kube/view.js';
import { Policy } from '#src/policy/policy.js';
import { RecentDeletes } from '#src/rules/shared/recent-deletes.js';
import { NOW } from './world.js';

/** By rule id: its `cases`, of which the first is its page's example, and the `gist` that a warning must keep. */
export const TABLES = new Map();
for (const file of readdirSync(new URL('cases', import.meta.url))) {
  TABLES.set(file.replace(/\.js$/, ''), await import(`./cases/${file}`));
}

function frozen(value) {
  if (typeof value !== 'object' || value === null) return value;
  for (const item of Object.values(value)) frozen(item);
  return Object.freeze(value);
}

export function viewOf({ cluster, gone = [], failing = [], cap = Number.POSITIVE_INFINITY }) {
  const contents = new DumpContents();
  for (const object of cluster ?? []) contents.add(object);
  contents.addList(
    { graceguard: { complete: Object.keys(KINDS).map((kind) => lookupKey(kind, {})), absent: gone } },
    'a case',
  );
  const view = cluster ? dumpView(contents, NOW) : emptyView(() => NOW);
  const guarded =
    (lookUp) =>
    async (kind, ...rest) =>
      failing === true || failing.includes(kind) ? failed('forbidden') : frozen(await lookUp(kind, ...rest));
  const capped = async (...args) => {
    const whole = await view.list(...args);
    return whole.value?.length > cap
      ? { ...cutShort(`stopped after ${cap}`), partial: whole.value.slice(0, cap) }
      : whole;
  };
  return { get: guarded(view.get), list: guarded(capped), now: view.now };
}

/** `findings` are the named rule's. The others run too, and none may throw. */
export async function judgeCase(id, example) {
  const { user = 'alice', options = {}, policy, before = [], age = 0, deletes = new RecentDeletes() } = example;
  for (const earlier of before) await judgeCase(id, { user, options, policy, deletes, ...earlier });
  const request = parseReview({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: { uid: 'review-1', userInfo: { username: user }, ...structuredClone(example.request) },
  });
  const judgement = await judge(frozen(request), {
    policy: new Policy({ mode: 'enforce', rules: { [id]: options }, ...policy }),
    view: viewOf(example),
    now: NOW - age * 1000,
    deletes,
    onRuleError: (_, error) => {
      throw error;
    },
  });
  return { request, ...judgement, findings: judgement.findings.filter(({ rule }) => rule === id) };
}
