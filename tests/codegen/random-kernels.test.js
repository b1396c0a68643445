import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openBackend } from '../../dist/codegen/backends.js';
import { TESTED_BACKENDS } from '../support/backends.js';
import { interpret } from '../support/ir-interpreter.js';
import { MEMORY_WORDS, randomKernel, randomMemory } from '../support/random-kernel.js';
import { seededRandom } from '../support/random.js';

const KERNELS = Number(process.env.RANDOM_KERNELS ?? 100);

for (const name of TESTED_BACKENDS) {
  test(`${name}: random kernels write what the interpreter writes, and nothing else`, () => {
    const backend = openBackend(name, 1);
    const block = backend.allocate(4 * MEMORY_WORDS);
    const origin = block.address;
    const outcomes = new Set();
    for (let seed = 0; seed < KERNELS; seed++) {
      const random = seededRandom(seed);
      const code = randomKernel(random, backend.target);
      const words = randomMemory(random, origin);
      block.words.set(words);
      const succeeds = interpret(code, backend.target, { words, origin, args: origin });
      const kernel = backend.compile(code);
      assert.equal(backend.run(kernel, origin, 1), succeeds, `seed ${seed}`);
      kernel.free();
      const wrong = words.findIndex((word, i) => word !== block.words[i]);
      assert.equal(block.words[wrong], words[wrong], `seed ${seed}, word ${wrong}`);
      outcomes.add(succeeds);
    }
    assert.equal(outcomes.size, 2);
    block.free();
  });
}
