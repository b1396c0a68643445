// The plug-in as users meet it: eager ops, graphs that are partly on the CPU, limits and errors.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fromNumbers } from '../../../dist/core/values.js';
import * as tf from '../../../dist/index.js';
import { assertClose } from '../../support/compare.js';
import { status } from '../../support/eager.js';
import { assertSameTensor, plainSession, Sketch } from '../../support/fast-path.js';
import { seededRandom } from '../../support/random.js';
import { countCalls, GPU, GPU_NAME, observed } from '../../support/webgpu.js';
import { loadGpu } from './adapter.js';

const { ops } = tf;
const device = await loadGpu();
const onGpu = (action) => tf.withDevice(GPU, action);
const read = async (tensor) => (await tensor.toHost()).toJS();
const int32 = (values) => tf.tensor(values, { dtype: 'int32' });

/** Checks the graph that `build` sketches against the plain path, and gives the steps that ran. */
async function checkGraph(build) {
  const s = new Sketch(seededRandom(7));
  const request = { fetches: [build(s)].flat(), feeds: s.feeds };
  const run = await observed((more) => new tf.Session(s.graph, { device: GPU }).runAsync({ ...request, ...more }));
  plainSession(s.graph)
    .run(request)
    .forEach((tensor, i) => assertSameTensor(run.results[i], tensor, `output ${i}`));
  return run;
}

test('eager ops queue their work, and share a submission', async () => {
  const submissions = countCalls(device.queue, 'submit');
  const x = tf.tensor([1, 2, 3, 4]).copyTo(GPU);
  const y = ops.sum(
    ops.matMul(
      ops.reshape(x, [2, 2]),
      onGpu(() => ops.fill([2, 1], 3)),
    ),
    [0, 1],
  );
  assert.equal(y.device, GPU_NAME);
  assert.throws(() => y.data(), status('FAILED_PRECONDITION', /toHost/));
  assert.deepEqual([await read(y), submissions.count], [30, 1]);
});

test('a buffer is not refilled while queued work still reads it', async () => {
  const sums = Array.from({ length: 1500 }, (_, i) => onGpu(() => ops.addV2([i], [1])));
  assert.deepEqual(
    (await Promise.all(sums.map(read))).flat(),
    sums.map((_, i) => i + 1),
  );
});

test('tensors of every numeric dtype come back as they went', async () => {
  for (const dtype of ['float32', 'float64', 'float16', 'int8', 'uint16', 'int32', 'int64', 'bool']) {
    for (const values of [[1, 0, dtype.includes('int') && dtype[0] !== 'u' ? -7 : 1], []]) {
      const x = fromNumbers(dtype, [values.length], values);
      assert.deepEqual((await x.copyTo(GPU).toHost()).data(), x.data(), dtype);
    }
  }
});

test('a tape differentiates ops on the GPU', async () => {
  const gradientOn = (name) => {
    const x = tf.tensor([[0.5, -1, 2]]).copyTo(name);
    const tape = new tf.GradientTape();
    const loss = tape.record(() => {
      tape.watch(x);
      return ops.mean(ops.mul(ops.tanh(ops.matMul(x, [[1], [2], [0.5]])), x), [0, 1]);
    });
    return tape.gradient([loss], [x])[0].toHost();
  };
  assertClose(await gradientOn(GPU), await gradientOn('/cpu:0'));
});

test('elementary functions are within a few units in the last place, over their whole range', async () => {
  const sizes = Array.from({ length: 4000 }, (_, i) => 10 ** (-12 + i * 0.0035));
  const x = Float32Array.from([...sizes, ...sizes.map((size) => -size), ...sizes.map((size) => 1 + size)]);
  const exponents = x.map((_, i) => ((i * 37) % 41) / 4 - 5);
  const cases = [
    ...['exp', 'expm1', 'log', 'log1p', 'tanh', 'sigmoid', 'erf', 'sqrt', 'reciprocal'].map((op) => [op, 6e-7, x]),
    ['erfc', 6e-6, x],
    ['pow', 1e-6, x, exponents],
    ...['sin', 'cos'].map((op) => [op, 6e-7, x]),
  ];
  for (const [op, rtol, ...args] of cases) {
    const exact = ops.cast(ops[op](...args.map((arg) => ops.cast(arg, { DstT: 'float64' }))), { DstT: 'float32' });
    const tolerance = { rtol, atol: 2e-38, isAbsolute: true };
    assertClose(await onGpu(() => ops[op](...args)).toHost(), exact, { tolerance });
  }
  const huge = Float32Array.from(sizes, (_, i) => (-1) ** i * 2 ** (i / 31.3));
  for (const op of ['sin', 'cos']) {
    const tolerance = { rtol: 6e-7, atol: 1e-10, isAbsolute: true };
    assertClose(await onGpu(() => ops[op](huge)).toHost(), tf.tensor(huge.map(Math[op])), { tolerance });
  }
  assert.deepEqual(await read(onGpu(() => ops.pow([3, 10, 7], [2, 5, 1]))), [9, 100_000, 7]);
});

test('large products, windows and grids take the strategies for large sizes', async () => {
  const { onGpu: kinds } = await checkGraph((s) => [
    s.op('MatMul', [s.input([1020, 18]), s.input([18, 510])]),
    s.op('MatMul', [s.input([9, 8190]), s.input([30, 9])], { transpose_a: true, transpose_b: true }),
    s.op('DepthwiseConv2dNative', [s.input([1, 66, 66, 33]), s.input([3, 3, 33, 1])], {
      strides: [1, 1, 1, 1],
      padding: 'VALID',
    }),
  ]);
  assert.match(kinds.join(), /tiles of 64x64.*tiles of 128x32.*in blocks/);
  // This takes more workgroups than one dimension of a dispatch can have.
  const counts = Float32Array.from({ length: 3001 }, (_, i) => i);
  const grid = (await onGpu(() => ops.addV2(ops.mul(ops.reshape(counts, [-1, 1]), 3001), counts)).toHost()).data();
  assert.ok(grid.length === 3001 ** 2 && grid.every((value, i) => value === i));
});

test('a fused chain may have more inputs and results than a shader can bind', async () => {
  await checkGraph((s) => {
    const sums = [s.input([3, 50])];
    for (let i = 0; i < 14; i++) sums.push(s.op('AddV2', [sums.at(-1), s.input(i % 2 ? [3, 50] : [50])]));
    return sums.slice(1);
  });
});

test('strings, int64 and ops without a shader run on the CPU, between stretches on the GPU', async () => {
  const { onHost, onGpu: kinds } = await checkGraph((s) => {
    const words = s.fed(tf.tensor(['mill', 'race', 'wheel']));
    const ids = s.op('StringToHashBucketFast', [words], { num_buckets: 20 });
    const scores = s.op('Tanh', [s.op('GatherV2', [s.weights([20, 8]), ids, 0])]);
    const best = s.op('ArgMax', [scores, 1]);
    const wide = s.fed(tf.tensor([2n ** 40n, 1n, 2n]));
    return [s.op('AddV2', [best, wide]), s.op('Exp', [s.op('Cumprod', [scores, 0])])];
  });
  const hostOps = new Set(onHost.map((kind) => kind.split(' ')[0]));
  assert.deepEqual([...hostOps].sort(), ['AddV2', 'ArgMax', 'Cumprod', 'StringToHashBucketFast']);
  assert.match(kinds.join(), /GatherV2.*Tanh.*Exp/);
  await checkGraph((s) => s.op('Cast', [s.fed(tf.tensor([2n ** 40n]))], { DstT: 'float32' }));
});

test("a wrong index gives TensorFlow's error, in a graph and in all that follows an eager op", async () => {
  const s = new Sketch(seededRandom(1));
  const indices = s.fed(int32([0, 1]));
  const fetches = [s.op('Relu', [s.op('GatherV2', [s.op('Exp', [s.input([3, 2])]), indices, 0])])];
  const session = new tf.Session(s.graph, { device: GPU });
  for (const wrong of [3, -1]) {
    const error = status('INVALID_ARGUMENT', new RegExp(`indices\\[1\\] = ${wrong} is not in \\[0, 3\\)`));
    const feeds = { ...s.feeds, [indices.name]: int32([0, wrong]).copyTo(GPU) };
    await assert.rejects(session.runAsync({ feeds, fetches }), error);
    await assert.rejects(onGpu(() => ops.exp(ops.gatherV2([1, 2, 3], int32([0, wrong]), 0))).toHost(), error);
  }
  assert.deepEqual((await session.runAsync({ feeds: s.feeds, fetches }))[0].shape, [2, 2]);
});

test('an assertion on values that the GPU has computed holds back the results', async () => {
  const s = new Sketch();
  const x = s.fed(tf.tensor(0));
  const isSmall = s.op('Less', [s.op('Exp', [x]), s.constant(tf.tensor(5))]);
  const assertion = s.ops('Assert', [isSmall, s.constant(tf.tensor('too large'))]);
  const fetches = [s.op('Identity', [x], {}, { controlInputs: [assertion] })];
  const session = new tf.Session(s.graph, { device: GPU });
  const run = (value) => observed((more) => session.runAsync({ feeds: { [x.name]: value }, fetches, ...more }));
  const { results, onHost } = await run(1);
  assert.deepEqual([results[0].toJS(), onHost], [1, []]);
  await assert.rejects(run(2), status('INVALID_ARGUMENT', /too large/));
});

test('overlapping runs get their own answers', async () => {
  const s = new Sketch(seededRandom(1));
  const x = s.fed(tf.tensor([[0]]), [-1, 1]);
  const fetches = [s.op('Sum', [s.op('MatMul', [x, s.constant(tf.tensor([[1, 2]]))]), [0, 1]])];
  const session = new tf.Session(s.graph, { device: GPU });
  const rowsOf = (i) => 1 + (i % 3);
  const runs = Array.from({ length: 200 }, (_, i) =>
    session.runAsync({ feeds: { [x.name]: Array(rowsOf(i)).fill([i]) }, fetches }),
  );
  assert.deepEqual(
    (await Promise.all(runs)).map(([y]) => y.toJS()),
    runs.map((_, i) => 3 * i * rowsOf(i)),
  );
});

test('a tensor past the limit of a buffer is refused, and the device goes on', async () => {
  const side = new Float32Array(6000);
  const tooLarge = () => onGpu(() => ops.addV2(ops.reshape(side, [-1, 1]), side));
  assert.throws(tooLarge, status('RESOURCE_EXHAUSTED', /144000000 bytes.*limit.*134217728/));
  assert.equal(await read(onGpu(() => ops.neg(1))), -1);
});

test('a lost device fails the work in flight, and all that comes later', async () => {
  const lost = status('UNAVAILABLE', /WebGPU device.*was lost/);
  const earlier = onGpu(() => ops.neg(1));
  await earlier.toHost();
  const inFlight = onGpu(() => ops.exp(1)).toHost();
  device.destroy();
  await assert.rejects(inFlight, lost);
  await device.lost;
  await assert.rejects(earlier.toHost(), lost);
  assert.throws(() => onGpu(() => ops.neg(1)), lost);
  await assert.rejects(
    checkGraph((s) => s.op('Exp', [s.input([2])])),
    lost,
  );
});
