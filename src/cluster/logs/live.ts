// Reads `pods/log`. The kubelet's own log would need `nodes/proxy`, which also allows running commands on the node.
import { MEBIBYTE } from '../../files/text.ts';
import type { LogName, LogSource, LogTail } from '../../kube/logs.ts';
import { cutShort, type Found, failed, found, omitted, type Unknown } from '../../kube/view.ts';
import { messageOf } from '../../util/errors.ts';
import { truncate } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import { type Api, statusOf } from '../client/api.ts';
import { pathOf } from '../client/paths.ts';
import { failureOf } from '../views/live.ts';
import { TAIL_BYTES, tailOf } from './tail.ts';

const TAIL_LINES = 20_000;
/** `limitBytes` drops the newest lines. So a log that reaches it is asked for again, with fewer lines. */
const LIMIT_BYTES = 12 * MEBIBYTE;
const LAST_TRIES = [20, 1] as const;
const LONGEST_REASON = 200;
const ONE_LOG = 8 * SECOND;
/** For all logs of a run. Reads that overlap count once. */
const ALL_LOGS = 20 * SECOND;

/** `lines` is how many came. There is no `tail` if the newest were dropped. */
async function ask(
  api: Api,
  log: LogName,
  tailLines: number,
  signal: AbortSignal,
): Promise<{ tail?: LogTail; lines: number }> {
  const { namespace, pod, container, previous } = log;
  const query = { container, previous, timestamps: true, tailLines, limitBytes: LIMIT_BYTES };
  const response = await api.stream({ path: `${pathOf('Pod', namespace, pod)}/log`, query, signal });
  let [size, lines] = [0, 0];
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      size += chunk.length;
      for (let at = chunk.indexOf('\n'); at >= 0; at = chunk.indexOf('\n', at + 1)) lines++;
      yield chunk;
    }
  }
  const { bytes, cut } = await tailOf(counted());
  // A virtual kubelet may ignore the limit. What it sends is then whole.
  return size === LIMIT_BYTES ? { lines } : { lines, tail: { bytes, cut: cut || lines === tailLines } };
}

async function readLog(api: Api, log: LogName): Promise<Found<LogTail> | Unknown> {
  const signal = AbortSignal.timeout(ONE_LOG);
  try {
    const first = await ask(api, log, TAIL_LINES, signal);
    if (first.tail) return found(first.tail);
    const fitting = Math.floor((first.lines * TAIL_BYTES) / LIMIT_BYTES);
    for (const lines of fitting > LAST_TRIES[0] ? [fitting, ...LAST_TRIES] : LAST_TRIES) {
      const { tail } = await ask(api, log, lines, signal);
      if (tail) return found(tail);
    }
    return cutShort(`its last line is over ${LIMIT_BYTES / MEBIBYTE} MiB long`);
  } catch (error) {
    if (signal.aborted) return cutShort(`timed out after ${formatDuration(ONE_LOG)}`);
    const message = messageOf(error);
    if (statusOf(error) === 400 && /previous terminated container|is waiting to start/.test(message))
      return omitted('the container has not run');
    // The API server starts its error with the kubelet's whole URL.
    return statusOf(error) === 403
      ? failureOf(error)
      : failed(truncate(message.replace(/^Get "[^"]+": /, ''), LONGEST_REASON));
  }
}

export function liveLogs(api: Api): LogSource {
  let [spent, busySince, reading] = [0, 0, 0];
  return {
    async read(log) {
      const now = api.clock.monotonic();
      if (reading === 0) busySince = now;
      if (spent + now - busySince >= ALL_LOGS) return cutShort(`logs have already taken ${formatDuration(ALL_LOGS)}`);
      reading++;
      const answer = await readLog(api, log);
      if (--reading === 0) spent += api.clock.monotonic() - busySince;
      return answer;
    },
  };
}
