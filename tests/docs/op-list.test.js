import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const fromRoot = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

test('docs/ops.md is up to date', () => {
  const { status, stderr } = spawnSync(process.execPath, [fromRoot('scripts/generate-op-list.mjs'), '--check']);
  assert.equal(status, 0, String(stderr));
});

test('docs/ops.md tells compiled and differentiable ops from the others', () => {
  const lines = readFileSync(fromRoot('docs/ops.md'), 'utf8').split(/\r?\n/);
  for (const row of ['| MatMul | yes | yes |', '| Less | yes |  |', '| Cholesky |  | yes |', '| DecodePng |  |  |']) {
    assert.ok(lines.includes(row), row);
  }
});
