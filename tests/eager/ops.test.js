import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { camelCase, lowerLeading } from '../../dist/eager/op-names.js';
import * as tf from '../../dist/index.js';
import { status } from '../support/eager.js';

const fromRoot = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const values = (tensors) => tensors.map((tensor) => tensor.toJS());
const invalid = (message) => status('INVALID_ARGUMENT', message);

test('leading capitals are lowered, and versions kept', () => {
  const names = ['ConcatV2', 'LSTMBlockCell', 'FFT2D', 'L2Loss', 'LRN', 'RGBToHSV', 'TopKV2'];
  assert.deepEqual(names.map(lowerLeading), [
    'concatV2',
    'lstmBlockCell',
    'fft2D',
    'l2Loss',
    'lrn',
    'rgbToHSV',
    'topKV2',
  ]);
  assert.deepEqual(['transpose_b', 'DstT', 'T', 'seed2'].map(camelCase), ['transposeB', 'dstT', 't', 'seed2']);
});

test('inputs come first, then attrs in camel case', () => {
  assert.deepEqual(tf.ops.matMul([[1, 2]], [[3, 4]], { transposeB: true }).toJS(), [[11]]);
  assert.equal(tf.ops.cast(1.5, { dstT: 'int64' }).toJS(), 1n);
  assert.equal(tf.ops.cast(1.5, { DstT: 'int64' }).toJS(), 1n);
  assert.equal(tf.ops.neg(tf.tensor(1), undefined).toJS(), -1);
});

test('lists are arrays, and several outputs come by name', () => {
  assert.deepEqual(tf.ops.concatV2([tf.tensor([1n]), [2, 3]], 0).toJS(), [1n, 2n, 3n]);
  assert.deepEqual(values(tf.ops.split(0, [1, 2], { numSplit: 2 })), [[1], [2]]);
  assert.deepEqual(values(tf.ops.split(0, [1, 2], { numSplit: 1 })), [[1, 2]]);
  assert.deepEqual(values(tf.ops.identityN([1, 'a'])), [1, 'a']);
  const top = tf.ops.topKV2([1, 5, 3], 2);
  assert.deepEqual(
    [top.values.toJS(), top.indices.toJS()],
    [
      [5, 3],
      [1, 2],
    ],
  );
  assert.equal(tf.ops.assignVariableOp(new tf.Variable(0), 1), undefined);
});

test('wrong arguments say what is expected', () => {
  const x = tf.tensor(1);
  assert.throws(() => tf.ops.add(x), invalid(/^Add: the arguments are \(x, y, { attrs }\)/));
  assert.throws(() => tf.ops.add(x, x, x), invalid(/the arguments are/));
  assert.throws(() => tf.ops.argMax(x, 0, {}, {}), invalid(/the arguments are/));
  assert.throws(() => tf.ops.matMul(x, x, { transposeb: true }), invalid(/no attr 'transposeb'.*transposeB/));
  assert.throws(() => tf.ops.addN(x), invalid(/'inputs' must be an array/));
  assert.throws(
    () => tf.ops.dynamicStitch([[0]], [[1], [2], [3]]),
    invalid(/'data' must be a list of 1 tensors, not 3/),
  );
});

test('the generated types are up to date', () => {
  const { status, stderr } = spawnSync(process.execPath, [fromRoot('scripts/generate-ops.mjs'), '--check']);
  assert.equal(status, 0, String(stderr));
});

test('the types know dtypes, and a misspelt attr does not compile', () => {
  const options = { strict: true, noEmit: true, module: 'nodenext', lib: ['es2022'], types: [] };
  const file = fromRoot('tests/fixtures/eager-types.ts');
  const program = ts.createProgram([file], ts.convertCompilerOptionsFromJson(options, '.').options);
  const faults = program.getSemanticDiagnostics(program.getSourceFile(file)).map(({ file, start, messageText }) => {
    const { line } = file.getLineAndCharacterOfPosition(start);
    return `line ${line + 1}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`;
  });
  assert.deepEqual(faults, []);
});
