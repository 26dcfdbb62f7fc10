// Runs the scripts that scripts/bundle.js makes: the program, and each large library that only some commands need.
import type { Script } from 'node:vm';

/** Gives one of the bundle's files, or undefined if there is none of that name. */
export type ReadFile = (name: string) => Buffer | undefined;

/** V8's compiled code fits only the V8 and the platform that made it. Any other Node compiles the source instead. */
export function codeCacheOf(name: string): string {
  return `${name}-${process.versions.v8}-${process.platform}-${process.arch}.cache`;
}

/** A code cache would save these a moment once, and cost them 4 MiB for as long as they run. */
const DAEMONS = ['serve', 'watchdog', 'agent'];

export class Bundle {
  /** Those that have been compiled, by name. */
  readonly scripts = new Map<string, Script>();
  readonly #modules = new Map<string, { exports: unknown }>();
  readonly #folder: URL;
  readonly #read: ReadFile;

  constructor(folder: URL, read: ReadFile) {
    this.#folder = folder;
    this.#read = read;
  }

  /** A script is one function, in ASCII. It takes `require`, `module`, `exports` and its `import.meta.url`. */
  run(name: string): { exports: unknown } {
    const filename = new URL(`${name}.js`, this.#folder).href;
    const script = this.scripts.get(name) ?? this.#compile(name, filename);
    const module = { exports: {} };
    this.scripts.set(name, script);
    script.runInThisContext()(this.#require, module, module.exports, filename);
    return module;
  }

  /** Runs a script as the whole process, which then ends without freeing its heap piece by piece. */
  start(name: string): void {
    this.run(name);
    process.once('beforeExit', () => process.exit());
  }

  #compile(name: string, filename: string): Script {
    const source = this.#read(`${name}.js`);
    if (!source) throw new Error(`${filename} is missing. Install graceguard again.`);
    const { Script } = process.getBuiltinModule('node:vm');
    const cachedData = DAEMONS.includes(process.argv[2] ?? '') ? undefined : this.#read(codeCacheOf(name));
    return new Script(source.toString('latin1'), { filename, cachedData });
  }

  readonly #require = (name: string): unknown => {
    const builtIn = process.getBuiltinModule(name);
    if (!builtIn && !this.#modules.has(name)) this.#modules.set(name, this.run(name));
    return builtIn ?? this.#modules.get(name)?.exports;
  };
}

export function bundleIn(folder: URL): Bundle {
  // An `import` of Node's own modules would load every part that they otherwise load on demand.
  const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
  return new Bundle(folder, (name) => {
    const file = new URL(name, folder);
    return existsSync(file) ? readFileSync(file) : undefined;
  });
}
