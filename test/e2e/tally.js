/** Prints a line for each step as it ends, since a run is long and its scenarios overlap. */
export class Tally {
  passed = 0;
  failed = 0;
  #began = Date.now();

  /** A string that `work` returns is printed as what was seen. A failure ends the section. */
  async step(section, title, work) {
    try {
      const seen = await work();
      this.passed++;
      this.#print('ok  ', `${section}: ${title}${typeof seen === 'string' ? ` (${seen})` : ''}`);
    } catch (error) {
      throw Object.assign(error, { step: title });
    }
  }

  /** Counts one failure if `work` throws, and prints what `describe` says of the scene. */
  async section(name, work, describe = async () => '') {
    try {
      await work();
    } catch (error) {
      this.failed++;
      const scene = await describe().catch(({ message }) => `(not described: ${message})`);
      const detail = `${error.message}\n${scene}`.trim().replace(/^/gm, '    ');
      this.#print('FAIL', `${name}: ${error.step ?? 'between steps'}\n${detail}`);
    }
  }

  #print(outcome, text) {
    console.log(`${outcome} ${new Date(Date.now() - this.#began).toISOString().slice(14, 19)} ${text}`);
  }
}
