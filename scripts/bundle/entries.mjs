// What the bundles are made from, by the name of the file that each becomes.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';

export const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

export const PUBLIC_ENTRIES = Object.fromEntries(
  Object.values(manifest.exports)
    .map((entry) => basename(entry.default, '.js'))
    .map((name) => [name, `dist/${name}.js`]),
);

export const WORKER_ENTRIES = {
  worker: 'dist/codegen/worker.js',
  'op-worker': 'dist/runtime/workers/op-worker.js',
};
