// Runs every ```ts block of the README and of docs/, each as a module of its own, from the repository root.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { transformSync } from 'esbuild';
import { runScript } from '../support/run-script.js';

const ROOT = new URL('../../', import.meta.url);
const guides = readdirSync(new URL('docs/', ROOT)).filter((name) => name.endsWith('.md'));
const pages = ['README.md', ...guides.map((name) => `docs/${name}`)].filter((page) => existsSync(new URL(page, ROOT)));

const blocks = pages.flatMap((page) => {
  const text = readFileSync(new URL(page, ROOT), 'utf8');
  return [...text.matchAll(/^ *```(?:ts|typescript)\r?\n([^]*?)^ *```/gm)].map(({ 1: source, index }) => ({
    place: `${page}:${text.slice(0, index).split('\n').length}`,
    source,
  }));
});

test('the docs have examples', () => assert.ok(blocks.length));

for (const { place, source } of blocks) {
  test(`the example at ${place} runs`, () => {
    const { status, stderr } = runScript(transformSync(source, { loader: 'ts' }).code);
    assert.equal(status, 0, stderr);
  });
}
