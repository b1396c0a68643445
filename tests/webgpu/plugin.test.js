// What the plug-in asks of a device, which here is a fake. Its shaders are run in tests/system/webgpu/.
import assert from 'node:assert/strict';
import { beforeEach, test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import * as tf from '../../dist/index.js';
import { decodeMessage } from '../../dist/proto/codec.js';
import * as plugin from '../../dist/webgpu.js';
import { collectUntil, status } from '../support/eager.js';
import { FakeDevice } from '../support/fake-gpu.js';
import { Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';
import { countCalls, GPU, GPU_NAME, observed, offerDevice, offerWebGpu } from '../support/webgpu.js';

const { ops } = tf;
const device = new FakeDevice();
const onGpu = (action) => tf.withDevice(GPU, action);
const int32 = (values) => tf.tensor(values, { dtype: 'int32' });

/** A session on the graph that `build` sketches, and two ways to fetch what it returns. */
function open(build, options = { device: GPU }) {
  const s = new Sketch(seededRandom(1));
  const request = { fetches: [build(s)].flat(), feeds: s.feeds };
  const session = new tf.Session(s.graph, options);
  const runAsync = (more) => observed((watch) => session.runAsync({ ...request, ...watch, ...more }));
  return { session, run: () => session.run(request), runAsync };
}

/** The flag is bound just before the slots' starts. */
const raiseFault = ({ code, buffers }) =>
  code.includes('var<storage, read_write> fault') && buffers.at(-2).bytes.fill(1);

beforeEach(async () => {
  await setImmediate();
  device.submissions.length = device.shaders.length = 0;
  device.onDispatch = () => {};
});

test('loading says what is missing, and then adds GPU:0 once', async () => {
  offerWebGpu(undefined);
  await assert.rejects(tf.loadPlugin(plugin), status('UNAVAILABLE', /npm install webgpu/));
  offerWebGpu({ requestAdapter: async () => null });
  await assert.rejects(tf.loadPlugin(plugin), status('UNAVAILABLE', /no adapter/));
  offerDevice(device);
  await tf.loadPlugin(plugin);
  await tf.loadPlugin(plugin);
  assert.deepEqual(tf.listDevices().slice(1), [GPU_NAME]);
  await assert.rejects(
    tf.loadPlugin(() => plugin.default()),
    status('ALREADY_EXISTS'),
  );
});

test('a copy is read with toHost, and what no shader reads stays in host memory', async () => {
  for (const x of [tf.tensor([1.5, -2]), tf.tensor([true, false]), tf.tensor(Int8Array.of(-3, 4))]) {
    const copy = ops.reshape(x.copyTo(GPU), [2, 1]);
    assert.equal(copy.backingDevice, GPU_NAME);
    assert.throws(() => copy.data(), status('FAILED_PRECONDITION', /toHost/));
    assert.deepEqual((await copy.toHost()).data(), x.data());
  }
  const wide = tf.tensor([2n ** 40n]).copyTo(GPU);
  assert.deepEqual([wide.device, wide.backingDevice], [GPU_NAME, tf.listDevices()[0]]);
  assert.deepEqual(onGpu(() => ops.addV2(wide, wide)).toJS(), [2n ** 41n]);
});

test('eager ops report faults in shapes at once, and wrong indices with their results', async () => {
  const x = tf.ones([2, 3]).copyTo(GPU);
  assert.throws(() => ops.matMul(x, x), status('INVALID_ARGUMENT', /MatMul/));
  assert.deepEqual(ops.slice(x, [0, 0], [0, 3]).shape, [0, 3]);
  assert.throws(() => ops.cumprod(x, 0), status('FAILED_PRECONDITION', /toHost/));
  device.onDispatch = raiseFault;
  const y = ops.neg(ops.gatherV2(x, int32([1, 5]), 0));
  await assert.rejects(y.toHost(), status('INVALID_ARGUMENT', /GatherV2: indices\[1\] = 5 is not in \[0, 2\)/));
  assert.equal(device.submissions[0].length, 2);
});

test('a run is one submission, and later runs upload only their inputs and create nothing', async () => {
  const { session, run, runAsync } = open((s) => {
    const image = s.input([1, 20, 20, 64]);
    const window = { strides: [1, 1, 1, 1], padding: 'SAME' };
    const features = s.op('Conv2D', [image, s.constant(s.values([3, 3, 64, 64]))], window);
    const mixed = s.op(
      'DepthwiseConv2dNative',
      [s.op('Relu', [features]), s.constant(s.values([3, 3, 64, 1]))],
      window,
    );
    return s.op('Softmax', [s.op('Mean', [mixed, [1, 2]])]);
  });
  const { onGpu: kinds, onHost } = await runAsync();
  assert.match(kinds.join('; '), /Conv2D\+Relu\S* 25600 over 576, in tiles.*over 9, in threads.*Mean.*in workgroups/);
  assert.deepEqual([onHost, device.submissions.map(({ length }) => length)], [[], [kinds.length]]);

  const [uploads, shaders, buffers] = [
    countCalls(device.queue, 'writeBuffer'),
    device.shaders.length,
    device.buffers.length,
  ];
  const [queued] = run();
  assert.deepEqual([queued.device, uploads.count, device.shaders.length], [GPU_NAME, 1, shaders]);
  assert.ok(device.buffers.length <= buffers + 1, 'only the result may need a new buffer');

  session.close();
  await queued.toHost();
  assert.ok(device.liveBytes < 10_000, `${device.liveBytes} bytes outlive the session`);
});

test('a collected tensor gives its buffer to the next', async () => {
  const buffersFor = () => {
    const before = device.buffers.length;
    tf.zeros([70_000]).copyTo(GPU);
    return device.buffers.length - before;
  };
  assert.equal(buffersFor(), 1);
  let isReused = false;
  await collectUntil(() => {
    tf.zeros([1]).copyTo(GPU);
    return (isReused = buffersFor() === 0);
  });
  assert.ok(isReused);
});

test('dispatches keep to the limits on bindings and workgroups, and shaders hold no names', async () => {
  const { runAsync } = open((s) => {
    const sums = [s.input([200, 100])];
    for (let i = 0; i < 12; i++)
      sums.push(s.op('Erf', [s.op('AddV2', [sums.at(-1), s.input([100])])], {}, { name: `mine${i}` }));
    return [...sums.slice(1), s.op('Slice', [sums.at(-1), [1, 0], [2, 100]])];
  });
  await runAsync();
  assert.deepEqual(
    device.submissions[0].map(({ counts }) => counts),
    Array(3).fill([79, 2]),
  );
  assert.doesNotMatch(device.shaders.join(), /mine/);
});

test('what the GPU lacks runs on the CPU, which only runAsync can wait for', async () => {
  const { session, run, runAsync } = open((s) => {
    const handle = s.op('VarHandleOp', [], { dtype: 'float32', shape: [], shared_name: 'v' });
    s.ops('VarIsInitializedOp', [handle], {}, { name: 'isSet' });
    const assignment = s.ops('AssignVariableOp', [handle, s.input([])]);
    const best = s.op('ArgMax', [s.op('Exp', [s.input([4])]), 0]);
    return s.op(
      'Sqrt',
      [s.op('Cast', [s.op('AddV2', [best, best])], { DstT: 'float32' })],
      {},
      { controlInputs: [assignment] },
    );
  });
  assert.throws(run, status('FAILED_PRECONDITION', /runAsync/));
  assert.equal(session.run({ fetches: ['isSet'] })[0].toJS(), false);
  const { onGpu: kinds, onHost } = await runAsync();
  assert.deepEqual(onHost.sort(), ['AddV2', 'ArgMax', 'AssignVariableOp']);
  assert.match(kinds.join(), /Exp.*Cast\+Sqrt/);
});

test('a node that the compiler refuses splits its cluster', async () => {
  const { runAsync } = open((s) => {
    const x = s.op('Exp', [s.fed(tf.ones([6]).copyTo(GPU))]);
    return s.op('Tanh', [s.op('Reshape', [x, s.op('TruncateDiv', [s.fed(int32([2, 3])), 1])])]);
  });
  const { results, onGpu: kinds, onHost } = await runAsync();
  assert.deepEqual([results[0].shape, onHost, kinds.length], [[2, 3], ['TruncateDiv', 'Reshape'], 2]);
});

test('without the device option only the pinned nodes go to the GPU, and metadata says which', async () => {
  const { runAsync } = open((s) => s.op('Exp', [s.op('Neg', [s.input([3])], {}, { device: GPU })]), {});
  let devStats;
  await runAsync({ onMetadata: (bytes) => ({ devStats } = decodeMessage('RunMetadata', bytes).stepStats) });
  const labels = devStats.map(({ device, nodeStats }) => `${device.slice(-5)} ${nodeStats.at(-1).timelineLabel}`);
  assert.match(labels.join('\n'), /^CPU:0 .*Exp.*\nGPU:0 .*Neg/);
});

test('a graph waits for its checks, and the plain kernel explains a failed one', async () => {
  const { run, runAsync } = open((s) => s.op('GatherV2', [s.weights([4, 2]), s.fed(int32([4])), 0]));
  assert.throws(run, status('FAILED_PRECONDITION', /indices.*runAsync/));
  device.onDispatch = raiseFault;
  await assert.rejects(runAsync(), status('INVALID_ARGUMENT', /indices\[0\] = 4 is not in \[0, 4\)/));
  const constant = open((s) => s.op('GatherV2', [s.input([4, 2]), [3, 0], 0]));
  assert.equal(constant.run()[0].device, GPU_NAME);
});

test("a device's errors reach whoever reads the results, and the next run starts afresh", async () => {
  const { runAsync } = open((s) => s.op('Exp', [s.input([3])]));
  device.errors = { 'out-of-memory': 'no room', validation: 'invalid buffer' };
  await assert.rejects(runAsync(), status('RESOURCE_EXHAUSTED', /GPU:0 is out of memory: no room/));
  device.errors = { validation: 'bad shader' };
  const spoilt = onGpu(() => ops.exp([1]));
  await setImmediate();
  await assert.rejects(ops.neg(spoilt).toHost(), status('INTERNAL', /bad shader/));
  assert.deepEqual((await runAsync()).results[0].shape, [3]);
});

test('a tensor past the limit of a buffer is refused', async () => {
  const tooLarge = (subject) => status('RESOURCE_EXHAUSTED', new RegExp(`${subject}.* 4000000 bytes.*is 2097152`));
  assert.throws(() => tf.zeros([1e6]).copyTo(GPU), tooLarge('float32'));
  const { runAsync } = open((s) => s.op('Mul', [s.input([1000, 1]), s.input([1000])], {}, { name: 'outer' }));
  await assert.rejects(runAsync(), tooLarge("'outer'"));
  const side = new Float32Array(2 ** 16);
  const pastTheCpuToo = () => onGpu(() => ops.mul(ops.reshape(side, [-1, 1]), side));
  assert.throws(pastTheCpuToo, status('RESOURCE_EXHAUSTED', /17179869184 bytes.*is 2097152/));
});

test('a lost device is UNAVAILABLE', async () => {
  const lost = status('UNAVAILABLE', /WebGPU device of .*GPU:0 was lost/);
  const { runAsync } = open((s) => s.op('Exp', [s.input([3])]));
  device.onDispatch = () => queueMicrotask(() => device.destroy());
  const createBuffer = device.createBuffer.bind(device);
  device.createBuffer = (descriptor) =>
    Object.assign(createBuffer(descriptor), {
      mapAsync: () => device.lost.then(() => Promise.reject(new Error('aborted'))),
    });
  await assert.rejects(onGpu(() => ops.exp(tf.ones([5000]))).toHost(), lost);
  await assert.rejects(runAsync(), lost);
  assert.throws(() => onGpu(() => ops.neg(1)), lost);
});
