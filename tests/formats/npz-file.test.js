import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import * as tf from '../../dist/index.js';
import { readNpz, writeNpz } from '../../dist/io.js';
import { status } from '../support/eager.js';

const folder = mkdtempSync(join(tmpdir(), 'millrace-npz-'));
after(() => rmSync(folder, { recursive: true }));

test('tensors and literals are written and read by name', async () => {
  const path = join(folder, 'arrays.npz');
  await writeNpz(path, { x: tf.tensor([[1n], [2n]]), ['__proto__']: [true] });
  const arrays = await readNpz(pathToFileURL(path));
  assert.deepEqual(Object.keys(arrays), ['x', '__proto__']);
  assert.deepEqual([arrays.x.toJS(), arrays['__proto__'].toJS(), arrays.toString], [[[1n], [2n]], [true], undefined]);
});

test('failures name the file or the array, and write nothing', async () => {
  const before = readdirSync(folder);
  const path = join(folder, 'bad.npz');
  await assert.rejects(writeNpz(path, { good: 1, ragged: [1, [2]] }), status('INVALID_ARGUMENT', /'ragged'/));
  await assert.rejects(writeNpz(path, tf.tensor(1)), status('INVALID_ARGUMENT', /by name/));
  await assert.rejects(readNpz(path), status('NOT_FOUND', /bad.npz/));
  assert.deepEqual(readdirSync(folder), before);
  writeFileSync(path, 'x,y\n1,2\n');
  await assert.rejects(readNpz(path), status('INVALID_ARGUMENT', /bad.npz: not a NumPy/));
});
