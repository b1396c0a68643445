import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { sliceKey } from '../../dist/formats/checkpoint/slices.js';
import { encodeTable, Table } from '../../dist/formats/checkpoint/table.js';
import * as tf from '../../dist/index.js';
import { MemoryFiles } from '../../dist/platform/memory-files.js';
import { change, copyOf, filesOf, fixture, flipped, scratch, status } from '../support/model-files.js';
import { seededRandom } from '../support/random.js';

const recorded = JSON.parse(readFileSync(new URL('../fixtures/checkpoint-calls.json', import.meta.url), 'utf8'));
const NUMBERS = [0, 1, 2, 3, 100, 127];

async function outcomeOf(call) {
  try {
    return { result: await call() };
  } catch (error) {
    assert.ok(error instanceof tf.StatusError, error);
    return { error: error.code };
  }
}

for (const name of ['dtypes', 'dtypes_v1']) {
  test(`every dtype is read from ${name}`, async () => {
    const reader = await tf.openCheckpoint(fixture(`checkpoints/${name}`));
    const numeric = reader.keys().filter((key) => reader.spec(key).dtype === key && key !== 'string');
    assert.ok(numeric.length >= 10);
    for (const dtype of numeric) {
      const want =
        dtype === 'bool' ? NUMBERS.map(Math.sign) : NUMBERS.flatMap((n) => (dtype.startsWith('complex') ? [n, 0] : n));
      assert.deepEqual(reader.spec(dtype), { dtype, shape: [2, 3] });
      assert.deepEqual(Array.from(reader.tensor(dtype).data(), Number), want, dtype);
    }
    assert.equal(reader.tensor('größe').toJS(), 2n ** 62n + 1n);
    assert.deepEqual(reader.tensor('string').bytes(), [
      Uint8Array.of(),
      Uint8Array.of(97, 0, 98),
      new Uint8Array(200).fill(255),
    ]);
    reader[Symbol.dispose]();
    assert.throws(() => reader.tensor('int8'), status('FAILED_PRECONDITION', /closed/));
  });
}

test('a V1 tensor in several slices and files is put together, which TensorFlow refuses to do', async () => {
  const reader = await tf.openCheckpoint(fixture('checkpoints/sliced_v1-') + '?????-of-00002');
  assert.deepEqual([...reader.tensor('table').data()], [...Array(140).keys()]);
});

test("the reader gives TensorFlow's names, shapes, values and codes", async () => {
  const folder = copyOf('checkpoints');
  const at = (name) => join(folder, name);
  writeFileSync(at('words'), 'no checkpoint at all, but long enough to have the footer of one\n');
  cpSync(at('dtypes.index'), at('flipped.index'));
  writeFileSync(at('flipped.data-00000-of-00001'), flipped(readFileSync(at('dtypes.data-00000-of-00001')), 0));
  for (const { prefix, key, ...want } of recorded.reads) {
    const got = await outcomeOf(async () => {
      const reader = await tf.openCheckpoint(at(prefix));
      return key
        ? reader.tensor(key).toJS()
        : Object.fromEntries(reader.keys().map((name) => [name, reader.spec(name).shape]));
    });
    assert.equal(JSON.stringify(got), JSON.stringify(want), `${prefix} ${key}`);
  }
});

test("the save, restore and file ops give TensorFlow's values and codes", async () => {
  const start = process.cwd();
  process.chdir(copyOf('checkpoints'));
  const differences = [];
  try {
    for (const { op, inputs, attrs, ...want } of recorded.ops) {
      const { tensors, data, ...named } = inputs;
      const saved = (tensors ?? data ?? []).map((value) => tf.tensor(value, { dtype: 'int32' }));
      const got = await outcomeOf(() =>
        tf.executeOp(op, [...Object.values(named), ...saved], attrs).map((x) => x.toJS()),
      );
      if (JSON.stringify(got) !== JSON.stringify(want)) differences.push(JSON.stringify({ op, inputs, got, want }));
    }
  } finally {
    process.chdir(start);
  }
  assert.deepEqual(differences, []);
});

test('the restore ops infer the shape of a slice', () => {
  const text = { dtype: 'string', shape: [] };
  const lists = [tf.tensor(['a', 'b']), tf.tensor(['4 5 1,2:-', ''])];
  assert.deepEqual(tf.inferShapes('RestoreV2', [text, ...lists], { dtypes: ['int32', 'bool'] }), [[2, 5], null]);
  assert.deepEqual(tf.inferShapes('RestoreSlice', [text, text, tf.tensor('4 0,3')], { dt: 'int32' }), [[3]]);
  assert.throws(() => tf.inferShapes('RestoreV2', [text, ...lists], { dtypes: ['int32'] }), status('INVALID_ARGUMENT'));
  assert.throws(() => tf.inferShapes('ReadFile', [lists[0]], {}), status('INVALID_ARGUMENT'));
});

test("written V2 checkpoints are TensorFlow's, byte for byte", async () => {
  const folder = scratch();
  const theirs = filesOf(fixture('checkpoints'));
  const save = (prefix, names, slices, tensors) =>
    tf.executeOp('SaveV2', [join(folder, prefix), names, slices, ...tensors]);

  const reader = await tf.openCheckpoint(fixture('checkpoints/dtypes'));
  const order =
    'float16 bfloat16 float32 float64 complex64 complex128 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool';
  const names = `${order} qint8 empty größe string`.split(' ');
  save(
    'dtypes',
    names,
    names.map(() => ''),
    names.map((name) => reader.tensor(name)),
  );

  ['2 70 -:0,66', '2 70 -:66,4'].forEach((slice, i) => {
    const [part] = tf.executeOp('RestoreV2', [fixture('checkpoints/sliced'), ['table'], [slice]], {
      dtypes: ['int32'],
    });
    save(`parts/${i}`, ['table', `only_${i}`], [slice, ''], [part, tf.tensor(i)]);
  });
  tf.executeOp('MergeV2Checkpoints', [[join(folder, 'parts/0'), join(folder, 'parts/1')], join(folder, 'sliced')]);

  assert.deepEqual(filesOf(folder), new Map([...theirs].filter(([name]) => !name.includes('_v1'))));
});

test('a written V1 checkpoint reads back', async () => {
  const reader = await tf.openCheckpoint(fixture('checkpoints/dtypes'));
  const path = join(scratch(), 'old');
  tf.executeOp('Save', [path, reader.keys(), ...reader.keys().map((key) => reader.tensor(key))]);
  const back = await tf.openCheckpoint(path);
  assert.deepEqual(back.keys(), reader.keys());
  for (const key of reader.keys()) assert.deepEqual(back.tensor(key).bytes(), reader.tensor(key).bytes(), key);
});

test('the keys of slices sort as their numbers do', () => {
  const keys = [-1, 0, 63, 64, 8191, 8192, 2 ** 31, 2 ** 52].map((length) => sliceKey('t', [{ start: 0, length }]));
  assert.deepEqual(keys.toSorted(), keys);
  assert.ok(keys[3].endsWith('\x80\xc0\x40'));
});

test('a table of many blocks reads back', () => {
  const entries = Array.from({ length: 100 }, (_, i) => [`key${1000 + 2 * i}`, new Uint8Array(10_000).fill(i)]);
  const files = new MemoryFiles('/m', new Map());
  files.writeFile('/m/table', encodeTable(entries.toReversed()));
  const table = new Table(files.open('/m/table'), 'table');
  assert.deepEqual(table.entries(), entries);
  for (const [key, value] of entries) assert.deepEqual(table.get(key), value);
  assert.equal(table.get('key1001'), undefined);
  assert.equal(table.get('z'), undefined);
});

test('a checkpoint is found by any of its files, its folder, its SavedModel or a Map', async () => {
  const prefix = fixture('meta/model.ckpt-7');
  const places = [
    prefix,
    `${prefix}.index`,
    `${prefix}.data-00000-of-00001`,
    fixture('meta'),
    fixture('meta/checkpoint'),
  ];
  for (const place of [...places, fixture('tf1'), filesOf(fixture('meta'))]) {
    assert.deepEqual((await tf.openCheckpoint(place)).keys(), ['b', 'w']);
  }
  await assert.rejects(
    tf.openCheckpoint(fixture('checkpoints')),
    status('INVALID_ARGUMENT', /dtypes.index, sliced.index/),
  );
});

test('a damaged index or shard is named', async () => {
  const open = (file, edit) => {
    const folder = copyOf('checkpoints');
    change(join(folder, file), edit);
    return tf.openCheckpoint(join(folder, 'sliced'));
  };
  await assert.rejects(
    open('sliced.index', (b) => flipped(b, 20)),
    status('DATA_LOSS', /sliced.index.*checksum/),
  );
  await assert.rejects(
    open('sliced.index', (b) => b.subarray(0, 90)),
    status('DATA_LOSS', /sliced.index is truncated/),
  );
  await assert.rejects(
    open('sliced.data-00001-of-00002', (b) => b.subarray(1)),
    status('DATA_LOSS', /00001-of-00002 is truncated/),
  );
  const pointer = await open('sliced.data-00001-of-00002', () => `version https://git-lfs.github.com/spec/v1\n`);
  assert.throws(() => pointer.tensor('table'), status('DATA_LOSS', /Git LFS/));
});

test('no changed byte gives a wrong value', async () => {
  const random = seededRandom(3);
  const all = filesOf(fixture('checkpoints'));
  const readAll = async (files) => {
    const reader = await tf.openCheckpoint(files);
    return reader.keys().map((key) => [key, reader.tensor(key).bytes()]);
  };
  for (const names of [['dtypes.index', 'dtypes.data-00000-of-00001'], ['dtypes_v1']]) {
    const files = new Map(names.map((name) => [name, all.get(name)]));
    const want = await readAll(files);
    for (let i = 0; i < 60; i++) {
      const name = random.pick(names);
      const damaged = new Map([...files, [name, flipped(all.get(name), random.int(0, all.get(name).length - 1))]]);
      const { result, error } = await outcomeOf(() => readAll(damaged));
      if (result) assert.deepEqual(result, want);
      else assert.equal(error, 'DATA_LOSS');
    }
  }
});
