import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { decodeNpy, encodeNpy } from '../../dist/formats/npy.js';
import { decodeNpz, encodeNpz } from '../../dist/formats/npz.js';
import { zipEntries } from '../../dist/formats/zip.js';
import * as tf from '../../dist/index.js';
import { answers, fixture, flipped, status } from '../support/model-files.js';

const read = (name) => new Uint8Array(readFileSync(fixture(`arrays/${name}`)));
const plain = (arrays) => Object.fromEntries([...arrays].map(([name, x]) => [name, [x.dtype, x.shape, x.toJS()]]));
const grid = (f = (n) => n) => [[0, 1, 2].map(f), [3, 4, 5].map(f)];

test("NumPy's arrays are read in either order and byte order", () => {
  assert.deepEqual(plain(decodeNpz(read('kinds.npz'))), {
    plain: ['float32', [2, 3], grid()],
    fortran: ['int64', [2, 3], grid(BigInt)],
    big: ['float64', [2, 3], grid()],
    big_complex: ['complex64', [2, 3], grid((re) => ({ re, im: 1 }))],
    half: ['float16', [2, 3], grid()],
    flags: ['bool', [2, 3], grid((n) => n > 2)],
    scalar: ['uint64', [], 2n ** 64n - 1n],
    none: ['int16', [0, 2], []],
    bytes: ['string', [2], ['a\0b', '']],
    text: ['string', [3], ['größe', '🌲', 'Ā']],
    big_text: ['string', [1], ['Ā🌲']],
  });
});

test('zip64 is read', () => {
  assert.deepEqual(
    decodeNpz(read('zip64.npz')).get('second').toJS(),
    answers.x.map((row) => row.map((n) => n + 1)),
  );
});

test('what is written has the header and data that NumPy wrote, and reads back', () => {
  const text = (bytes) => Buffer.from(bytes).toString('latin1').replace(/ +\n/, '\n').slice(10);
  for (const entry of zipEntries(read('kinds.npz')).filter(({ name }) => !/big|fortran|text/.test(name))) {
    assert.equal(text(encodeNpy(decodeNpy(entry.read()))), text(entry.read()));
  }
  const arrays = new Map([...decodeNpz(read('kinds.npz')), ['a/b:0', tf.tensor(1)], ['__proto__', tf.tensor(2)]]);
  assert.deepEqual(plain(decodeNpz(encodeNpz(arrays))), plain(arrays));
  assert.equal(decodeNpy(encodeNpy(tf.tensor(1.5, { dtype: 'bfloat16' }))).toJS(), 1.5);
});

test('what cannot be read or written exactly is refused', () => {
  assert.throws(() => decodeNpy(read('objects.npy')), status('UNIMPLEMENTED', /astype/));
  assert.throws(() => decodeNpy(read('structured.npy')), status('UNIMPLEMENTED', /structured/));
  assert.throws(() => decodeNpy(read('dates.npy')), status('UNIMPLEMENTED', /M8/));
  assert.throws(() => decodeNpy(encodeNpy(tf.zeros([4])).subarray(0, -1)), status('DATA_LOSS', /truncated/));
  assert.throws(() => encodeNpz([['s', tf.tensor('ends in\0')]]), status('INVALID_ARGUMENT', /'s'.*zero byte/));
  assert.throws(() => decodeNpz(read('x.npz').subarray(0, 150)), status('DATA_LOSS', /truncated/));
  assert.throws(() => decodeNpz(read('dates.npy')), status('INVALID_ARGUMENT'));
});

test('no changed byte gives a wrong value', () => {
  for (const name of ['zip64.npz', 'kinds.npz']) {
    const bytes = read(name);
    const known = Object.values(plain(decodeNpz(bytes)));
    for (let i = 0; i < bytes.length; i += 11) {
      let arrays;
      try {
        arrays = decodeNpz(flipped(bytes, i));
      } catch (error) {
        assert.ok(error instanceof tf.StatusError, error);
        continue;
      }
      assert.deepEqual(Object.values(plain(arrays)), known, `byte ${i} of ${name}`);
    }
  }
});
