/** As in package.json, which the standalone binary cannot read. */
export const VERSION = '0.2.0';
