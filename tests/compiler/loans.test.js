// Large inputs and outputs that kernels work on where they lie. The test back ends lend from 512 bytes on.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createOptimizer } from '../../dist/compiler/index.js';
import * as tf from '../../dist/index.js';
import { assertSameTensor, BACKENDS, compiledSession, plainSession, SEED, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const LENDING = BACKENDS.filter(({ lender }) => lender);
const skip = !LENDING.length && 'this machine has no machine-code back end';

/** Each step could be done in place, and two of the results are one value. */
function sketchOf(shape) {
  const s = new Sketch(seededRandom(SEED));
  const x = s.input(shape);
  const centred = s.op('Sub', [x, s.op('Mean', [x, [1]], { keep_dims: true })]);
  const product = s.op('MatMul', [centred, s.constant(s.values([shape[1], shape[1]]))]);
  const outputs = [centred, s.op('Tanh', [product]), s.op('Reshape', [centred, [-1]]), s.op('Sum', [product, [0]])];
  return { s, x, fetches: outputs.map(({ name }) => name) };
}

test('no run changes an input, or an output of an earlier run', { skip }, async () => {
  const { s, x, fetches } = sketchOf([600, 300]);
  const inputs = [0, 1, 2, 3].map(() => s.values(x.shape));
  const before = inputs.map((input) => input.data());
  const requests = inputs.map((input) => ({ feeds: { [x.name]: input }, fetches }));
  const expected = requests.map((request) => plainSession(s.graph).run(request));
  for (const backend of LENDING) {
    const session = compiledSession(s.graph, backend);
    const inTurn = requests.map((request) => session.run(request));
    const together = await Promise.all(requests.map((request) => session.runAsync(request)));
    session.close();
    for (const runs of [inTurn, together])
      runs.forEach((results, i) => results.forEach((y, j) => assertSameTensor(y, expected[i][j], fetches[j], 1e-4)));
    assert.equal(backend.lender.addressOf(inTurn[0][1].elements) % 64, 0);
    inputs.forEach((input, i) => assert.deepEqual(input.data(), before[i]));
  }
});

test('an input whose buffer was transferred is refused', { skip }, () => {
  const { s, x, fetches } = sketchOf([40, 30]);
  const session = compiledSession(s.graph, LENDING[0]);
  session.run({ feeds: s.feeds, fetches });
  const { buffer } = s.feeds[x.name].elements;
  structuredClone(buffer, { transfer: [buffer] });
  assert.throws(() => session.run({ feeds: s.feeds, fetches }), {
    code: 'FAILED_PRECONDITION',
    message: /transferred/,
  });
  session.close();
});

test('a lent output counts against the limit on memory', { skip }, () => {
  const s = new Sketch(seededRandom(SEED));
  const table = s.op('Mul', [s.input([2000, 1]), s.input([1, 2000])]);
  const session = new tf.Session(s.graph, {
    limits: { memoryBytes: 1e7 },
    optimizer: (resolve) => createOptimizer(resolve, LENDING[0]),
  });
  assert.throws(() => session.run({ feeds: s.feeds, fetches: [table.name] }), { code: 'RESOURCE_EXHAUSTED' });
  session.close();
});

test('a lent output that is dropped needs no collection of the whole heap', { skip }, () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const s = new Sketch(seededRandom(SEED));
  const fetches = [s.op('Mul', [s.input([1024, 1]), s.input([1, 256])]).name];
  const session = new tf.Session(s.graph, { optimizer: (resolve) => createOptimizer(resolve, LENDING[0]) });
  const bytesAfter = (runs) => {
    for (let i = 0; i < runs; i++) session.run({ feeds: s.feeds, fetches });
    // The second waits until what the first found has been freed.
    for (let i = 0; i < 2; i++) collect({ type: 'minor' });
    return process.memoryUsage().arrayBuffers;
  };
  bytesAfter(3);
  collect();
  const before = bytesAfter(0);
  const kept = bytesAfter(24) - before;
  session.close();
  assert.ok(kept < 12 * 2 ** 20, `${kept} bytes of 24 MB are kept`);
});
