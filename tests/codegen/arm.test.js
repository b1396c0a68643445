// What can be checked of Arm code on any processor. `.ci/suites/arm` runs it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { generateArmCode, generateTrampoline } from '../../dist/codegen/arm/generate.js';
import { findScalarFactors } from '../../dist/codegen/arm/scalar-factors.js';
import { Builder, at } from '../../dist/codegen/builder.js';
import { kernelOfEverything, longKernel } from '../support/edge-kernels.js';

const TARGET = { name: 'neon', lanes: 4, vectorRegisters: 32, hasFusedMultiplyAdd: true };
const wordsOf = (bytes) => [...new Uint32Array(bytes.buffer)];

test('every instruction is encoded as in the listing that objdump made', () => {
  const listing = readFileSync(new URL('../fixtures/arm-listing.txt', import.meta.url), 'utf8');
  const recorded = [...listing.matchAll(/^\w+: (\w{8}) .*/gm)];
  const words = wordsOf(generateArmCode(kernelOfEverything(TARGET)));
  recorded.forEach(([line, word], i) => assert.equal(words[i], parseInt(word, 16), line));
  assert.equal(words.length, recorded.length);
});

test('the trampoline is `isb` and `br x0`', () => {
  assert.deepEqual(wordsOf(generateTrampoline()), [0xd5033fdf, 0xd61f0000]);
});

test('in a long kernel, conditions only step over plain jumps', () => {
  const words = wordsOf(generateArmCode(longKernel(TARGET)));
  const jumps = words.flatMap((word, i) => (word >>> 24 === 0x54 ? [[(word >> 5) & 0x7ffff, words[i + 1]]] : []));
  assert.equal(jumps.length, 4);
  for (const [distance, next] of jumps) {
    assert.deepEqual([distance, next >>> 26], [2, 0b000101]);
    assert.ok(Math.abs((next << 6) >> 6) > 2 ** 18);
  }
});

test('a broadcast fills one lane only where nothing could see the others', () => {
  const b = new Builder(TARGET);
  const [left, right, both, other, squared, added, stored, overwritten] = Array.from({ length: 8 }, () =>
    b.broadcast(at(b.args)),
  );
  const x = b.load(at(b.args));
  b.repeat(2, () => {
    for (const factor of [left, added, stored, overwritten]) b.multiplyAdd(factor, x, x);
    b.multiplyAdd(x, right, added);
    b.multiplyAdd(both, other, x);
    b.multiplyAdd(squared, squared, x);
    b.branch(
      b.tile,
      'less',
      1,
      () => b.store(at(b.args), stored),
      () => b.unary('move', x, overwritten),
    );
  });
  assert.deepEqual([...findScalarFactors(b.finish().body)], [left.id, right.id, both.id]);
});
