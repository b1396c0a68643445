// Products of a few rows with large weights that are not constant, which are turned round.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, EFFORT, SEED, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const { l2Bytes } = BACKENDS[0].target;

test('the rows are packed and the weights are not, however either is transposed', () => {
  for (let seed = SEED; seed < SEED + 4 * EFFORT; seed++) {
    const s = new Sketch(seededRandom(seed));
    const [rows, terms] = [s.random.pick([16, 32]), s.random.int(256, 512)];
    const columns = Math.max(256, Math.ceil(l2Bytes / 2 / terms)) + s.random.int(0, 9);
    const [transpose_a, transpose_b] = [seed % 2 === 1, seed % 4 > 1];
    const factors = [
      s.input(transpose_a ? [terms, rows] : [rows, terms]),
      s.input(transpose_b ? [columns, terms] : [terms, columns]),
    ];
    const product = s.op('MatMul', factors, { transpose_a, transpose_b });
    const steps = s.check([s.op('Relu', [s.op('BiasAdd', [product, s.weights([columns])])]), product]);
    const packed = steps.flatMap(({ kind }) =>
      [...kind.matchAll(/packing for \w+ ([\dx]+)/g)].map(([, sizes]) => sizes),
    );
    for (const sizes of packed)
      assert.ok(sizes.split('x').reduce((a, b) => a * b) <= rows * terms, `${sizes} in ${s.notes.join('')}`);
  }
});
