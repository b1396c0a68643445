import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import * as tf from '../../dist/index.js';
import { fromDLPack, toDLPack } from '../../dist/io.js';
import { assertRecorded, collectUntil, inFreshProcess, RECORDED, status } from '../support/eager.js';
import { IS_WINDOWS } from '../support/platform.js';

const koffi = await import('koffi').then(
  (module) => module.default,
  () => undefined,
);
const withoutKoffi = !koffi && 'the optional package koffi is not installed';
const withoutCompiler = (IS_WINDOWS || spawnSync('cc', ['--version']).status !== 0) && 'there is no Unix C compiler';
const invalid = (message) => status('INVALID_ARGUMENT', message);
const FLOAT32 = { code: 2, bits: 32, lanes: 1 };

test("exports are described as TensorFlow's are, and come back", () => {
  const dtypes = Object.keys(RECORDED).flatMap((name) => /^dlpack export (.*)/.exec(name)?.[1] ?? []);
  assert.equal(dtypes.length, 17);
  for (const name of dtypes) {
    assertRecorded(`dlpack export ${name}`, () => {
      const x = tf.fill([2, 1, 3], { bool: true, string: 'a' }[name] ?? 3, { dtype: name });
      const { dtype, shape, strides, byteOffset } = toDLPack(x);
      const back = fromDLPack(toDLPack(x));
      assert.deepEqual([back.dtype, back.toJS()], [name, x.toJS()]);
      return { dtype, shape, strides, byteOffset };
    });
  }
});

test('an export is the memory of the tensor itself', () => {
  const x = tf.tensor([1, 2]);
  assert.equal(toDLPack(x).data, x.elements.buffer);
  const part = tf.Tensor.wrap('float32', [1], x.elements.subarray(1));
  assert.deepEqual(fromDLPack(toDLPack(part)).toJS(), [2]);
  assert.throws(() => toDLPack([1]), invalid(/takes a tensor/));
});

test('strides must be row-major, except on dimensions of size 1', () => {
  const x = tf.tensor([0, 1, 2, 3, 4, 5], { shape: [2, 1, 3] });
  const withStrides = (strides) => fromDLPack({ ...toDLPack(x), strides }).toJS();
  assertRecorded('dlpack column-major', () => withStrides([1, 2, 2]));
  assertRecorded('dlpack odd stride on size 1', () => withStrides([3, 99, 1]));
  assert.deepEqual(withStrides(null), x.toJS());
  assert.throws(() => withStrides([3, 3]), invalid(/row-major/));
  assert.deepEqual(
    fromDLPack({ data: new ArrayBuffer(0), dtype: FLOAT32, shape: [0, 2], strides: [1, 1] }).shape,
    [0, 2],
  );
});

test('a tensor is consumed once, and its deleter called once', () => {
  const exported = toDLPack(tf.tensor(1));
  fromDLPack(exported);
  assertRecorded('dlpack consumed twice', () => fromDLPack(exported));
  assert.throws(() => fromDLPack({ ...exported }), invalid(/consumed/));
  assert.throws(() => exported.address, invalid(/consumed/));

  let deletions = 0;
  const data = Float32Array.of(9, 1, 2);
  const foreign = { data, byteOffset: 4, dtype: FLOAT32, shape: [2], deleter: () => data.fill(++deletions) };
  assert.deepEqual(fromDLPack(foreign).toJS(), [1, 2]);
  assert.throws(() => fromDLPack(foreign), invalid(/consumed/));
  assert.equal(deletions, 1);
});

test('what is refused is not deleted', () => {
  const good = { data: new ArrayBuffer(8), dtype: FLOAT32, shape: [2], deleter: () => assert.fail('deleted') };
  const refused = (changes, message) => assert.throws(() => fromDLPack({ ...good, ...changes }), invalid(message));
  refused({ shape: [3] }, /has 8 bytes, but 12 are needed/);
  refused({ byteOffset: -4 }, /from -4 on/);
  refused({ shape: [-1] }, /whole numbers/);
  refused({ shape: 2 }, /array of numbers/);
  refused({ dtype: { ...FLOAT32, lanes: 4 } }, /4 lanes/);
  refused({ dtype: undefined }, /no dtype/);
  refused({ data: [1, 2] }, /a buffer for data/);
  refused({ deleter: 1 }, /must be a function/);
  for (const source of [null, 4096, 0n, -8n]) assert.throws(() => fromDLPack(source), invalid());
});

test('an export can be taken by its address, once', { skip: withoutKoffi }, () => {
  for (const x of [tf.tensor([[1n, 2n]]), tf.tensor(true), tf.zeros([0, 3])]) {
    const exported = toDLPack(x);
    const back = fromDLPack(exported.address);
    assert.deepEqual([back.shape, back.toJS()], [x.shape, x.toJS()]);
    assert.throws(() => fromDLPack(exported.address), invalid(/consumed/));
    assert.throws(() => fromDLPack(exported), invalid(/consumed/));
  }
});

test('a process that has lent memory still exits', { skip: withoutKoffi }, () => {
  const source = "console.log((await import('millrace/io')).toDLPack(tf.tensor(1)).address > 0n)";
  assert.equal(inFreshProcess(source), true);
});

test('C that knows only the structs', { skip: withoutKoffi || withoutCompiler }, async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-dlpack-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const source = fileURLToPath(new URL('../fixtures/dlpack-peer.c', import.meta.url));
  execFileSync('cc', ['-shared', '-fPIC', '-o', join(folder, 'peer.so'), source]);
  const peer = koffi.load(join(folder, 'peer.so'));
  const [elementAt, dataOf, consume, makeSquares, countDeletions] = [
    'float element_at(void *, int, int)',
    'void *data_of(void *)',
    'void consume(void *)',
    'void *make_squares(int, int)',
    'int count_deletions()',
  ].map((signature) => peer.func(signature));

  await t.test('reads an export in place, which lives until C deletes it', async () => {
    const lend = () => {
      const x = tf.tensor([1, 2, 3, 4, 5, 6], { shape: [2, 3] });
      const { address } = toDLPack(x);
      assert.equal(dataOf(address), koffi.address(x.elements));
      return [address, new WeakRef(x.elements.buffer), new WeakRef(x)];
    };
    const [address, memory, tensor] = lend();
    await collectUntil(() => !tensor.deref());
    assert.ok(!tensor.deref() && memory.deref());
    assert.deepEqual([elementAt(address, 0, 2), elementAt(address, 1, 0), elementAt(address, 2, 0)], [3, 4, -1]);
    consume(address);
    await collectUntil(() => !memory.deref());
    assert.equal(memory.deref(), undefined);
  });

  await t.test('hands over a tensor, whose deleter is called once', () => {
    assert.deepEqual(fromDLPack(makeSquares(1, 0)).toJS(), [
      [1n, 4n, 9n],
      [16n, 25n, 36n],
    ]);
    assert.equal(countDeletions(), 1);
  });

  await t.test('keeps a tensor that is refused', () => {
    const before = countDeletions();
    const [onGpu, columnMajor] = [makeSquares(2, 0), makeSquares(1, 1)];
    assert.throws(() => fromDLPack(onGpu), status('UNIMPLEMENTED', /device type is 2/));
    assert.throws(() => fromDLPack(columnMajor), invalid(/row-major/));
    assert.equal(countDeletions(), before);
    [onGpu, columnMajor].forEach((address) => consume(address));
  });
});
