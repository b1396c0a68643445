// Sessions whose plain kernels have fast loops.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { BACKENDS, EFFORT, plainSession, poisoningOptimizer, SEED, Sketch } from './fast-path.js';
import { interpretedBackend } from './interpreted-backend.js';
import { seededRandom } from './random.js';

export const LENDING = BACKENDS.filter(({ lender }) => lender);
export const skip = !LENDING.length && 'this machine has no machine-code back end';

export const optimizerOn = (backend) => poisoningOptimizer(() => assert.fail('no function is called'), backend);

/** Compiles no cluster, and adds to `used` the name of each loop that did some work. */
export function sessionWithLoops(graph, backend, used) {
  const optimizer = optimizerOn(backend);
  const loops = new Proxy(optimizer.loops, {
    get:
      (real, name) =>
      (...args) => {
        const result = real[name](...args);
        if (result) used.push(name);
        return result;
      },
  });
  return new tf.Session(graph, {
    optimizer: () => ({ loops, optimize: (body) => body, close: () => optimizer.close() }),
  });
}

/** Compares each of `backends` with the plain path, bit for bit. Gives those on which `loop` did some work. */
export function assertSameBits(s, outputs, loop, backends = LENDING) {
  const request = { feeds: s.feeds, fetches: outputs.map((output) => output.name) };
  const expected = plainSession(s.graph).run(request);
  return backends.filter((backend) => {
    const used = [];
    const session = sessionWithLoops(s.graph, backend, used);
    session.run(request).forEach((result, i) => {
      const label = `output ${i} on ${backend.target.name}: ${s.notes.join('')}`;
      assert.deepEqual([result.dtype, result.shape], [expected[i].dtype, expected[i].shape], label);
      const [got, want] = [result, expected[i]].map((tensor) => tensor.data());
      const at = want.findIndex((value, j) => !Object.is(got[j], value));
      assert.equal(at, -1, `${label}element ${at} is ${got[at]}, and should be ${want[at]}`);
    });
    session.close();
    return used.includes(loop);
  });
}

const [CASES, INTERPRETED_CASES] = [40 * EFFORT, 3 * EFFORT];

/** `build` gives the outputs. Most cases must get as far as `loop`. */
export function property(name, loop, build) {
  test(name, { skip }, () => {
    const reached = { native: 0, interpreted: 0 };
    for (let seed = SEED; seed < SEED + CASES; seed++) {
      const s = new Sketch(seededRandom(seed));
      s.notes.push(`seed ${seed}: `);
      const outputs = [build(s, s.random)].flat();
      const interpreted = seed < SEED + INTERPRETED_CASES ? [4, 16].map(interpretedBackend) : [];
      const users = assertSameBits(s, outputs, loop, [...LENDING, ...interpreted]);
      if (users.includes(LENDING[0])) reached.native++;
      if (users.includes(interpreted[0])) reached.interpreted++;
    }
    assert.ok(reached.native > CASES / 2, `${reached.native} of ${CASES} cases used ${loop}`);
    assert.ok(reached.interpreted, `no interpreted case used ${loop}`);
  });
}
