import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

/** Declares metrics in one registry. */
export class Metrics {
  readonly #registers: Registry[];

  constructor(registry: Registry) {
    this.#registers = [registry];
  }

  counter<L extends string>(name: string, help: string, ...labelNames: L[]): Counter<L> {
    return new Counter({ name, help, labelNames, registers: this.#registers });
  }

  histogram<L extends string>(name: string, help: string, buckets: number[], ...labelNames: L[]): Histogram<L> {
    return new Histogram({ name, help, buckets, labelNames, registers: this.#registers });
  }

  gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name, help, labelNames, registers: this.#registers });
  }
}

/** Empties a metric and fills it again at each scrape. */
export function onScrape<M extends Counter | Gauge>(metric: M, fill: (metric: M) => void): void {
  const collect = (): void => {
    metric.reset();
    fill(metric);
  };
  Object.assign(metric, { collect });
}
