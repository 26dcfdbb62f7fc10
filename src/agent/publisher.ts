import type { Api } from '../cluster/client/api.ts';
import { metadataOnly, pathOf } from '../cluster/client/paths.ts';
import type { KubeObject } from '../kube/kinds.ts';
import { HAS_GHOSTS, nodeReport, REPORTS_PATH, type ReportStatus } from '../kube/nodes/node-report.ts';
import { SECOND } from '../util/time.ts';

/** A report that has not changed is written again this often, so that readers can tell it from a dead agent's. */
const REFRESH = 30 * SECOND;

/** What matters in a report, or '' if nothing does. A daemon's state flickers between running and sleeping. */
function contentOf({ pods = [], gaps = [], daemons, bootID }: ReportStatus): string {
  if (pods.length + gaps.length === 0) return '';
  return JSON.stringify([pods, gaps, daemons, bootID], (key, value) =>
    key === 'state' && value === 'R' ? 'S' : value,
  );
}

/** Writes a node's report while it has something in it, and once more to empty it. It never deletes. */
export class Publisher {
  readonly #api: Api;
  readonly #node: string;
  #content = '';
  #writtenAt = Number.NEGATIVE_INFINITY;

  constructor(api: Api, node: string) {
    this.#api = api;
    this.#node = node;
  }

  get isEmpty(): boolean {
    return this.#content === '';
  }

  async adopt(): Promise<ReportStatus> {
    const { status = {} } =
      (await this.#api.find<{ status?: ReportStatus }>({ path: `${REPORTS_PATH}/${this.#node}` })) ?? {};
    this.#content = contentOf(status);
    return status;
  }

  /** Returns whether the content changed. */
  async publish(status: ReportStatus): Promise<boolean> {
    const content = contentOf(status);
    const changed = content !== this.#content;
    if (!changed && (content === '' || this.#api.clock.monotonic() - this.#writtenAt < REFRESH)) return false;
    const node = await this.#api.send<KubeObject>({
      path: pathOf('Node', undefined, this.#node),
      headers: metadataOnly('PartialObjectMetadata'),
    });
    const report = nodeReport(this.#node, status);
    const labels = status.pods?.some(({ ghost }) => ghost) ? HAS_GHOSTS : undefined;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name: this.#node, uid: node.metadata.uid }];
    await this.#api.send({
      method: 'PATCH',
      path: `${REPORTS_PATH}/${this.#node}`,
      query: { fieldManager: 'graceguard-agent', force: true },
      headers: { ...metadataOnly('PartialObjectMetadata'), 'content-type': 'application/apply-patch+yaml' },
      body: { ...report, metadata: { ...report.metadata, labels, ownerReferences } },
    });
    this.#content = content;
    this.#writtenAt = this.#api.clock.monotonic();
    return changed;
  }
}
