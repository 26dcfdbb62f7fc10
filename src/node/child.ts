// Run by collector.ts. It prints JSON lines: each path before it is read, and then the report.
import { readFileSync, writeFileSync } from 'node:fs';
import { collect, type Selection } from './collect.ts';
import { fitReport } from './fit.ts';
import { Host, type HostOptions } from './host.ts';

export type ChildRequest = Selection & Omit<HostOptions, 'beforeRead'>;

/** Not standard output, which anything preloaded can make non-blocking, so that a write to a slow reader fails. */
const TO_PARENT = 3;

function print(value: unknown): void {
  writeFileSync(TO_PARENT, `${JSON.stringify(value)}\n`);
}

const request: ChildRequest = JSON.parse(readFileSync(0, 'utf8'));
print(fitReport(collect(new Host({ ...request, beforeRead: print }), request)));
