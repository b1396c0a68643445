// The browser's bundle, as far as Node can judge it. tests/system/browser/ runs it in Chromium.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import '../../dist/index.js';
import { implementedOps } from '../../dist/kernel/registry.js';
import { OPS_LEFT_OUT } from '../../scripts/bundle/browser-tables.mjs';

const FOLDER = new URL('../../dist/browser/', import.meta.url);
const codeOf = (name) => readFileSync(new URL(name, FOLDER), 'utf8');

test('all that a page can come to download for the main entry, workers included, is under 400 kB gzipped', (t) => {
  const reached = new Set(['index.js']);
  for (const name of reached) for (const [, next] of codeOf(name).matchAll(/\.\/([\w-]+\.js)/g)) reached.add(next);
  const bytes = [...reached].reduce((sum, name) => sum + gzipSync(codeOf(name)).length, 0);
  t.diagnostic(`${bytes} bytes in ${reached.size} files`);
  assert.ok(reached.has('worker.js'));
  assert.ok(bytes < 400_000, `it has ${bytes} bytes`);
});

test("the thread pool's worker leads to no other file, since Vite cannot build workers that start each other", () => {
  assert.doesNotMatch(codeOf('worker.js'), /new Worker|\.js["'`]/);
});

test('it holds nothing of Node, of machine code or of clusters', () => {
  for (const name of readdirSync(FOLDER).filter((name) => name.endsWith('.js'))) {
    const stray = /\bnode:[a-z_]+["'`]|\bprocess\.[a-z]|aligned_alloc|ompi_|MasterService/.exec(codeOf(name));
    assert.equal(stray?.[0], undefined, name);
  }
});

test('it has the signature of every op that is implemented', () => {
  assert.deepEqual(
    implementedOps().filter((name) => OPS_LEFT_OUT.test(name)),
    [],
  );
});
