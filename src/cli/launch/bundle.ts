import type { Script } from 'node:vm';

/** V8's compiled code fits only the V8 and the platform that made it. Any other Node compiles the source instead. */
export function codeCacheName(): string {
  return `program-${process.versions.v8}-${process.platform}-${process.arch}.cache`;
}

/** A bundle is ASCII. */
export function compileBundle(source: Buffer, url: URL, cachedData?: Buffer): Script {
  return new (process.getBuiltinModule('node:vm').Script)(source.toString('latin1'), {
    filename: url.href,
    cachedData,
  });
}

/** A bundle is one function. It takes the `require` for Node's own modules, and its `import.meta.url`. */
export function runBundle(script: Script, url: URL): void {
  script.runInThisContext()(process.getBuiltinModule, url.href);
}
