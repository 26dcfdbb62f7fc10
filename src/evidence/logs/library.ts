// Reads each log once in a run, and no more logs than the limits allow.
import pLimit from 'p-limit';
import { type LogName, type LogSource, logKey } from '../../kube/logs.ts';
import { cutShort, type Found, failed, found, omitted, type Unknown } from '../../kube/view.ts';
import { mask } from '../../util/mask/mask.ts';
import { Log } from './log.ts';

const MAX_LOGS = 100;
const MAX_MEBIBYTES = 48;
const AT_ONCE = 8;
/** The kubelet and `cluster-info dump` report a failure as the log's only line. */
const NO_LOG = /^(?:unable to retrieve container logs|failed to try resolving symlinks|Request log error:).*(?=\n$)/;

export type Library = (name: LogName) => Promise<Found<Log> | Unknown>;

export function libraryOf(source: LogSource, now: () => number): Library {
  const logs = new Map<string, ReturnType<Library>>();
  const inTurn = pLimit(AT_ONCE);
  let [count, size] = [0, 0];

  async function read(name: LogName): ReturnType<Library> {
    if (count >= MAX_LOGS || size >= MAX_MEBIBYTES * 2 ** 20)
      return cutShort(`one run reads at most ${MAX_LOGS} logs and ${MAX_MEBIBYTES} MiB. Ask about fewer objects`);
    const tail = await source.read(name);
    if (tail.state === 'found' || tail.code !== 'omitted') count++;
    if (tail.state !== 'found') return tail;
    const { bytes } = tail.value;
    const failure = NO_LOG.exec(bytes.toString('utf8', 0, 1024))?.[0];
    if (failure) return name.previous ? omitted('it has been removed') : failed(mask(failure));
    size += bytes.length;
    return found(new Log(name, tail.value, now()));
  }

  return (name) => {
    const log = logs.get(logKey(name)) ?? inTurn(read, name);
    logs.set(logKey(name), log);
    return log;
  };
}
