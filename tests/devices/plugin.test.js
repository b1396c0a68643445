import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import * as tf from 'millrace';
import { collectUntil, fullName, inFreshProcess, RECORDED, status } from '../support/eager.js';

const EXAMPLE = new URL('../../examples/plugin/accelerator.mjs', import.meta.url);
const [uploaded, freed] = [[], []];

/** Its buffers are numbers, as handles of a driver often are. */
const devices = {
  type: 'TEST',
  count: 2,
  upload: (bytes, deviceIndex) => uploaded.push({ bytes: bytes.slice(), deviceIndex }) - 1,
  download: async (buffer) => uploaded[buffer].bytes,
  free: (buffer) => freed.push(buffer),
  kernels: {
    Identity: (context, [x]) => [context.wrap(context.buffer(x), x)],
    Rank: (context) => [tf.tensor(context.deviceIndex, { dtype: 'int32' })],
    Square: (context, [x]) => [context.wrap(context.buffer(x), { dtype: 'float32', shape: [99] })],
    Sqrt: (context, [x]) => [context.wrap(context.buffer(x), { dtype: 'int32', shape: x.shape })],
    Rsqrt: (context, [x]) => [context.wrap(context.buffer(x), { dtype: 'string', shape: x.shape })],
  },
};
await tf.loadPlugin({ default: async () => devices });
await tf.loadPlugin(EXAMPLE);

const onTest = (action) => tf.withDevice('/device:TEST:1', action);

test('a plug-in adds its devices, once', async () => {
  await tf.loadPlugin(await import(EXAMPLE));
  assert.deepEqual(tf.listDevices(), ['CPU:0', 'TEST:0', 'TEST:1', 'ACC:0'].map(fullName));
});

test('a result stays on the device until it is awaited', async () => {
  const y = onTest(() => tf.ops.identity([1, 2]));
  assert.deepEqual([y.shape, y.device, y.backingDevice], [[2], fullName('TEST:1'), fullName('TEST:1')]);
  assert.equal(uploaded.at(-1).deviceIndex, 1);
  for (const read of [() => y.toJS(), () => y.bytes(), () => y.copyTo('/cpu:0'), () => tf.ops.neg(y)]) {
    assert.throws(read, status('FAILED_PRECONDITION', /await toHost/));
  }
  assert.match(String(y), /^TensorHandle\(<error computing value>, shape=\[2\], dtype=DT_FLOAT, device=".*TEST:1"\)$/);
  const home = await y.toHost();
  uploaded.at(-1).bytes.fill(0);
  assert.deepEqual([home.toJS(), home.device], [[1, 2], fullName('CPU:0')]);
});

test('the device that produced a tensor need not hold it', () => {
  const rank = onTest(() => tf.ops.rank(0));
  assert.deepEqual([rank.toJS(), rank.device, rank.backingDevice], [1, fullName('TEST:1'), fullName('CPU:0')]);
  assert.equal(rank.copyTo('/device:TEST:1').backingDevice, fullName('TEST:1'));
});

test('ops follow an input that is on a device, and a host tensor is uploaded once', () => {
  const x = tf.tensor([1n]);
  const before = uploaded.length;
  onTest(() => [tf.ops.identity(x), tf.ops.identity(x)]);
  assert.equal(uploaded.length, before + 1);
  assert.equal(tf.ops.identity(x.copyTo('/device:TEST:0')).device, fullName('TEST:0'));
  assert.deepEqual(tf.ops.shape(x.copyTo('/device:TEST:0')).toJS(), [1]);
});

test('what a device lacks runs on the CPU, unless placement is strict', () => {
  assert.equal(onTest(() => tf.ops.neg(1)).device, fullName('CPU:0'));
  assert.equal(onTest(() => tf.ops.identity('text')).toJS(), 'text');
  assert.throws(() => tf.tensor('text').copyTo('/device:TEST:0'), status('UNIMPLEMENTED'));
  const [code, message] = inFreshProcess(`
    tf.configure({ softPlacement: false });
    await tf.loadPlugin('examples/plugin/accelerator.mjs');
    try {
      tf.withDevice('/device:ACC:0', () => tf.ops.neg(1));
    } catch ({ code, message }) {
      console.log(JSON.stringify([code, message]));
    }`);
  assert.equal(code, 'INVALID_ARGUMENT');
  assert.match(message, /ACC:0 has no kernel for Neg/);
});

test("a kernel's mistakes are caught", async () => {
  assert.throws(() => onTest(() => tf.ops.sqrt(1)), status('INTERNAL', /must be \[float32\]/));
  assert.throws(() => onTest(() => tf.ops.rsqrt(1)), status('INVALID_ARGUMENT', /cannot hold dtype string/));
  await assert.rejects(onTest(() => tf.ops.square(1)).toHost(), status('INTERNAL', /TEST:1: it gave 4 bytes for 396/));
});

test('a buffer is freed once, after the last tensor that wraps it', async () => {
  const kept = [tf.ops.identity(tf.tensor(1).copyTo('/device:TEST:0'))];
  tf.tensor(2).copyTo('/device:TEST:0');
  const [shared, dropped] = [uploaded.length - 2, uploaded.length - 1];
  await collectUntil(() => freed.includes(dropped));
  assert.deepEqual([freed.includes(shared), freed.includes(dropped)], [false, true]);
  kept.pop();
  await collectUntil(() => freed.includes(shared));
  assert.equal(freed.filter((buffer) => buffer === shared).length, 1);
});

test('the example computes a layer, and leaves other dtypes to the CPU', async () => {
  const layer = (x) =>
    tf.withDevice('/device:ACC:0', () =>
      tf.ops.relu(
        tf.ops.matMul(x, [
          [1, -1],
          [2, -2],
        ]),
      ),
    );
  const y = layer([
    [3, 4],
    [-1, 0],
  ]);
  assert.deepEqual(
    [y.device, (await y.toHost()).toJS()],
    [
      fullName('ACC:0'),
      [
        [11, 0],
        [0, 1],
      ],
    ],
  );
  assert.deepEqual(layer([Float64Array.of(3, 4)]).toJS(), [[11, 0]]);
  assert.throws(() => layer([[1, 2, 3]]), status('INVALID_ARGUMENT', /MatMul/));
});

test('a file that only defines ops needs no default export', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-plugin-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const source = `
    import { defineOp } from '${new URL('../../dist/bundle/kernel.js', import.meta.url)}';
    defineOp('Same', { inputs: ['x: float'], outputs: ['y: float'], kernel: (_, inputs) => inputs });`;
  writeFileSync(join(folder, 'same.mjs'), source);
  assert.throws(() => tf.executeOp('Same', [1]), status('NOT_FOUND'));
  await tf.loadPlugin(join(folder, 'same.mjs'));
  assert.equal(tf.executeOp('Same', [1])[0].toJS(), 1);
});

test('a bad plug-in is refused, and adds nothing', async () => {
  const refused = (changes, ...expected) =>
    assert.rejects(
      tf.loadPlugin(() => ({ ...devices, type: 'NEW', ...changes })),
      status(...expected),
    );
  await assert.rejects(
    tf.loadPlugin('no-such-plugin.js'),
    status(RECORDED['missing plug-in'].error, /no-such-plugin.js/),
  );
  await assert.rejects(tf.loadPlugin(new URL('../../LICENSE', import.meta.url)), status('INVALID_ARGUMENT', /LICENSE/));
  await assert.rejects(tf.loadPlugin({}), status('INVALID_ARGUMENT', /default export/));
  await assert.rejects(
    tf.loadPlugin(() => {}),
    status('INVALID_ARGUMENT', /its type/),
  );
  await assert.rejects(
    tf.loadPlugin(() => Promise.reject(new Error('no adapter'))),
    status('INTERNAL', /no adapter/),
  );
  await refused({ type: 'CPU' }, 'ALREADY_EXISTS');
  await refused({ type: 'TEST' }, 'ALREADY_EXISTS');
  await refused({ count: 1.5 }, 'INVALID_ARGUMENT', /count/);
  await refused({ free: undefined }, 'INVALID_ARGUMENT', /'free'/);
  await refused({ kernels: undefined }, 'INVALID_ARGUMENT', /'kernels'/);
  await refused({ kernels: { Identity: 1 } }, 'INVALID_ARGUMENT', /Identity/);
  await refused({ kernels: { identity() {} } }, 'NOT_FOUND', /'identity'/);
  assert.equal(tf.listDevices().length, 4);
});
