import pMap from 'p-map';
import type { Edge } from '../diagnosis/blocker.ts';
import type { Reader } from '../evidence/reader.ts';
import { type Answer, type Evidence, evidence } from '../explain/explanation.ts';
import { evidenceAbout } from '../explain/phrases.ts';
import type { Reach } from '../impact/types.ts';
import { identityOf, isTerminating, type KubeObject, labelOfObject } from '../kube/kinds.ts';
import { uniqueBy } from '../util/collections.ts';
import { plural } from '../util/text.ts';
import { withDiskWarnings } from './disk-warnings.ts';
import { dispatch } from './dispatch.ts';

const AT_ONCE = 16;
const MAX_DEPTH = 12;
/** For one named object. */
const MAX_FOLLOWED = 50_000;

export interface WalkOptions extends Reader {
  /** How far the impact model reads for a disk warning. The default is `disks`. */
  readonly reach?: Reach | undefined;
}

/** Follows what an object waits for, down to the root causes. Adds each object on the way to `visited`. */
function walkFrom(start: KubeObject, reader: Reader, visited: Map<string, KubeObject>): Promise<Answer> {
  let followed = 0;
  async function visit(object: KubeObject, above: readonly string[]): Promise<Answer> {
    const path = [...above, identityOf(object)];
    visited.set(identityOf(object), object);
    const notes: Evidence[] = [];
    const follow = (edges: readonly Edge[]): Promise<Answer[]> => {
      const once = uniqueBy(edges, (edge) => `${edge.kind} ${identityOf(edge.object)}`);
      const fresh = once.filter((edge) => !path.includes(identityOf(edge.object)));
      const loop = once.find((edge) => above.includes(identityOf(edge.object)) && isTerminating(edge.object));
      if (loop && isTerminating(object))
        notes.push(
          evidenceAbout(
            object,
            `This object and ${labelOfObject(loop.object)} wait for each other, so fix this one first.`,
          ),
        );
      const taken = path.length > MAX_DEPTH ? [] : fresh.slice(0, MAX_FOLLOWED - followed);
      if (taken.length < fresh.length) {
        const left = plural(fresh.length - taken.length, 'more object');
        notes.push({
          source: 'lookup',
          text: `${left} not followed: the limit is ${MAX_FOLLOWED}, ${MAX_DEPTH} deep.`,
        });
      }
      followed += taken.length;
      const along = async (edge: Edge): Promise<Answer> => ({
        ...(await visit(edge.object, path)),
        edge,
        via: edge.kind,
      });
      return pMap(taken, along, { concurrency: AT_ONCE });
    };
    const answer = await dispatch(object, { ...reader, drain: reader.drain && above.length === 0, follow });
    const added = uniqueBy(notes, ({ text }) => text).map(({ source, text }) => evidence(source, text));
    return { ...answer, diagnosis: { ...answer.diagnosis, evidence: [...answer.diagnosis.evidence, ...added] } };
  }
  return visit(start, []);
}

/** The only entry to the walk, so that every answer gets its disk warnings. */
export async function explainEach(
  objects: readonly KubeObject[],
  options: WalkOptions,
  onExplained?: () => void,
): Promise<Answer[]> {
  const visited = new Map<string, KubeObject>();
  const walkOne = (object: KubeObject): Promise<Answer> => walkFrom(object, options, visited).finally(onExplained);
  const answers = await pMap(objects, walkOne, { concurrency: AT_ONCE });
  return withDiskWarnings(answers, visited, options.view, options.reach ?? 'disks');
}

export async function explain(object: KubeObject, options: WalkOptions): Promise<Answer> {
  const [answer] = await explainEach([object], options);
  return answer as Answer;
}
