// Folders that hold a model, case.json, and the inputs and outputs of TensorFlow's runs of it.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const readCase = (folder) => JSON.parse(readFileSync(join(folder, 'case.json'), 'utf8'));

export const caseNamesIn = (root) =>
  readdirSync(root)
    .filter((name) => existsSync(join(root, name, 'case.json')))
    .sort();
