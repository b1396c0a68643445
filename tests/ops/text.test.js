// What recordings of TensorFlow cannot hold: output, limits, messages and loading.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { deflateSync, gzipSync } from 'node:zlib';
import { encodeExample } from '../../dist/formats/example.js';
import { Tensor, executeOp, tensor } from '../../dist/index.js';
import { BoundOp } from '../../dist/kernel/bound-op.js';
import { STATELESS } from '../../dist/kernel/compose.js';
import { seededRandom } from '../support/random.js';
import { runScript } from '../support/run-script.js';

const bytes = (...strings) => Tensor.fromBytes('string', [strings.length], strings);
const int32 = (values) => tensor(values, { dtype: 'int32' });

/** What `action` writes to a stream. */
function written(t, stream, action) {
  const { mock } = t.mock.method(process[stream], 'write', () => true);
  try {
    action();
  } finally {
    mock.restore();
  }
  return mock.calls.map((call) => call.arguments[0]).join('');
}

test('Print passes its input on, and prints leading values as TensorFlow does', (t) => {
  const matrix = int32([
    [1, 2],
    [3, 4],
    [5, 6],
  ]);
  const print = (summarize) =>
    written(t, 'stderr', () => {
      const [result] = executeOp('Print', [int32(7), matrix, tensor(['é', 'b']), tensor(0.1)], {
        message: 'x=',
        summarize,
      });
      assert.equal(result.toJS(), 7);
    });
  assert.equal(print(-1), 'x=[[1 2][3 4][5 6]][é b][0.1]\n');
  assert.equal(print(3), 'x=[[1 2][3...]...][é b][0.1]\n');
  assert.equal(print(2), 'x=[[1 2]...][é b][0.1]\n');
});

test('Print stops after first_n calls of its node', (t) => {
  const op = BoundOp.of('Print', ['int32', 'int32'], { first_n: 2 });
  const text = written(t, 'stderr', () => [1, 2, 3].forEach((i) => op.compute([int32(0), int32(i)], STATELESS)));
  assert.equal(text, '[1]\n[2]\n');
});

test('PrintV2 writes to a stream, or appends to a file', (t) => {
  const print = (attrs) => () => executeOp('PrintV2', [tensor('héllo')], attrs);
  assert.equal(written(t, 'stderr', print({})), 'héllo\n');
  assert.equal(written(t, 'stderr', print({ output_stream: 'log(warning)' })), 'héllo\n');
  assert.equal(written(t, 'stdout', print({ output_stream: 'stdout', end: '!' })), 'héllo!');
  assert.throws(print({ output_stream: 'nowhere' }), { code: 'INVALID_ARGUMENT' });
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const toFile = print({ output_stream: `file://${folder}/log` });
  toFile();
  toFile();
  assert.equal(readFileSync(join(folder, 'log'), 'utf8'), 'héllo\nhéllo\n');
});

test('Timestamp gives seconds since 1970', (t) => {
  t.mock.method(Date, 'now', () => 1_700_000_000_250);
  assert.equal(executeOp('Timestamp', [])[0].toJS(), 1_700_000_000.25);
});

test('results that would be too large are refused before they are made', () => {
  const tooLarge = { code: 'RESOURCE_EXHAUSTED' };
  const wide = tensor([new Array(1000).fill('a')]);
  assert.throws(
    () =>
      executeOp('SparseCrossV2', [wide, wide, wide, tensor('')], {
        N: 0,
        sparse_types: [],
        dense_types: ['string', 'string', 'string'],
      }),
    tooLarge,
  );
  assert.throws(() => executeOp('AsString', [int32(new Array(100).fill(1))], { width: 1e8 }), tooLarge);
  const pads = { separator: ' ', left_pad: '<', right_pad: '>', pad_width: -1, preserve_short_sequences: false };
  for (const width of [1e6, 1e9]) {
    assert.throws(
      () => executeOp('StringNGrams', [tensor(['a']), int32([0, 1])], { ...pads, ngram_widths: [width] }),
      tooLarge,
    );
  }
});

test('compressed data is read in pieces, and refused if any of it is missing or changed', () => {
  const random = seededRandom(3);
  const plain = Uint8Array.from({ length: 100_000 }, () => random.int(0, 40));
  for (const [type, packed] of [
    ['GZIP', gzipSync(plain)],
    ['ZLIB', deflateSync(plain)],
  ]) {
    const decode = (data) => executeOp('DecodeCompressed', [bytes(data)], { compression_type: type })[0].bytes()[0];
    assert.deepEqual(decode(packed), plain);
    for (const length of [3, 12, 20_000, packed.length - 1])
      assert.throws(() => decode(packed.subarray(0, length)), { code: 'DATA_LOSS' });
    assert.throws(() => decode(packed.with(30_000, packed[30_000] ^ 4)), { code: 'DATA_LOSS' });
  }
});

test('parsing errors name the record and the field or feature', () => {
  assert.throws(
    () => executeOp('DecodeCSV', [tensor(['1,2', '3,x']), int32([0]), int32([0])]),
    /record 1: field 1 is not a valid int32: "x"/,
  );
  const examples = bytes(encodeExample([['age', tensor([3n])]]), encodeExample([['age', tensor([3.5])]]));
  const inputs = [examples, tensor(['first', 'second']), tensor(['age']), bytes(), bytes()];
  const attrs = {
    num_sparse: 1,
    sparse_types: ['int64'],
    Tdense: [],
    dense_shapes: [],
    ragged_value_types: [],
    ragged_split_types: [],
  };
  assert.throws(
    () => executeOp('ParseExampleV2', inputs, attrs),
    /example 1 \('second'\), feature 'age': it holds float32 values, but int64/,
  );
});

test("RE2's \\C, which matches part of a character, is unimplemented", () => {
  assert.throws(() => executeOp('StaticRegexFullMatch', [tensor('a')], { pattern: '\\C' }), { code: 'UNIMPLEMENTED' });
});

test('Node loads the regular expression engine on first use, and a bundler gets a static import', () => {
  const script = `
    import { createRequire } from 'node:module';
    import { executeOp, tensor } from 'millrace';
    const isRequired = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes('re2js'));
    const before = isRequired();
    console.log(before, executeOp('RegexFullMatch', [tensor('aa'), tensor('a+')])[0].toJS(), isRequired());`;
  assert.equal(runScript(script).stdout, 'false true true\n');
  assert.equal(runScript(script, { flags: ['--conditions=module'] }).stdout, 'false true false\n');
});

test('a byte that spoils a long sequence of another encoding is not lost', () => {
  for (const [inputEncoding, bytes, text] of [
    ['gb18030', [0x81, 0x39, 0x41, 0x42], '\ufffd9AB'],
    ['ISO-2022-JP', [0x1b, 0x24, 0x39], '\ufffd$9'],
  ]) {
    const input = Tensor.fromBytes('string', [], [Uint8Array.from(bytes)]);
    const attrs = { input_encoding: inputEncoding, output_encoding: 'UTF-8' };
    assert.equal(executeOp('UnicodeTranscode', [input], attrs)[0].toJS(), text);
  }
});
