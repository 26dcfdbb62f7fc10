// Reads `pods/log`. The kubelet's own log would need `nodes/proxy`, which also allows running commands on the node.
import { MEBIBYTE } from '../../files/text.ts';
import type { LogName, LogSource, LogTail } from '../../kube/logs.ts';
import { cutShort, type Found, failed, found, omitted, type Unknown } from '../../kube/view.ts';
import { messageOf } from '../../util/errors.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import { type Api, statusOf } from '../client/api.ts';
import { pathOf } from '../client/paths.ts';
import { failureOf } from '../views/live.ts';
import { tailOf } from './tail.ts';

const TAIL_LINES = 20_000;
/** `limitBytes` drops the newest lines. So a log that reaches it is asked for again, with fewer lines. */
const LIMIT_BYTES = 12 * MEBIBYTE;
const FEWER_LINES = [500, 20, 1];
const ONE_LOG = 8 * SECOND;
/** For all logs of a run. Reads that overlap count once. */
const ALL_LOGS = 20 * SECOND;

async function tail(api: Api, log: LogName, tailLines: number, signal: AbortSignal): Promise<LogTail | undefined> {
  const { namespace, pod, container, previous } = log;
  const query = { container, previous, timestamps: true, tailLines, limitBytes: LIMIT_BYTES };
  const response = await api.stream({ path: `${pathOf('Pod', namespace, pod)}/log`, query, signal });
  let [bytes, lines] = [0, 0];
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      for (let at = chunk.indexOf('\n'); at >= 0; at = chunk.indexOf('\n', at + 1)) lines++;
      yield chunk;
      if (bytes >= LIMIT_BYTES) return;
    }
  }
  const kept = await tailOf(counted());
  return bytes < LIMIT_BYTES ? { ...kept, cut: kept.cut || lines >= tailLines } : undefined;
}

async function readLog(api: Api, log: LogName, timeout: number): Promise<Found<LogTail> | Unknown> {
  const signal = AbortSignal.timeout(Math.ceil(timeout));
  try {
    for (const lines of [TAIL_LINES, ...FEWER_LINES]) {
      const kept = await tail(api, log, lines, signal);
      if (kept) return found(kept);
    }
    return cutShort(`its last line is over ${LIMIT_BYTES / MEBIBYTE} MiB long`);
  } catch (error) {
    if (signal.aborted) return cutShort(`timed out after ${formatDuration(timeout)}`);
    const message = messageOf(error);
    if (statusOf(error) === 400 && /previous terminated container|is waiting to start/.test(message))
      return omitted('the container has not run');
    // The API server starts its error with the kubelet's whole URL.
    return statusOf(error) === 403 ? failureOf(error) : failed(message.replace(/^Get "[^"]+": /, ''));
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
      const answer = await readLog(api, log, ONE_LOG);
      if (--reading === 0) spent += api.clock.monotonic() - busySince;
      return answer;
    },
  };
}
