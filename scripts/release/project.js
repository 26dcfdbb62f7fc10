// What the release scripts share. Importing it moves to the project's folder.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** Where the command was typed. npm has already left that folder. */
export const CALLED_FROM = process.env.INIT_CWD ?? process.cwd();

process.chdir(fileURLToPath(new URL('../..', import.meta.url)));

/** @type {(file: string) => any} */
export const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

/** @type {{ name: string, version: string, description: string, license: string }} */
export const PROJECT = readJson('package.json');
