import assert from 'node:assert/strict';
import { test } from 'node:test';
import { availableBackends, defaultBackend, openBackend } from '../../dist/codegen/backends.js';
import { measurePeak } from '../../dist/codegen/peak.js';
import * as tf from '../../dist/index.js';
import { runScript } from '../support/run-script.js';

const { ops } = tf;

test('a profile says why each op is on the plain path', { skip: !defaultBackend() }, () => {
  const inputs = { x: { dtype: 'float32', shape: [8] }, n: { dtype: 'int32', shape: [1] } };
  const compute = tf.trace(inputs, ({ x, n }) => ({
    wide: ops.square(ops.cast(ops.tanh(x), { DstT: 'float64' })),
    unique: ops.unique(x).y,
    sliced: ops.exp(ops.slice(x, [0], n)),
  }));
  const reasons = {};
  compute({ x: [1, 2, 3, 4, 5, 6, 7, 8], n: [2] }, { observe: ({ kind, reason }) => (reasons[kind] = reason) });
  assert.equal(reasons.Square, 'no generated kernel for float64');
  assert.equal(reasons.Unique, 'no generated kernel');
  assert.match(reasons.Slice, /known|depend/);
  assert.equal(reasons.Tanh, undefined);
});

test('the debug log names plain ops, and gives each kernel its share of the peak', () => {
  const { stderr } = runScript(
    `import * as tf from './dist/index.js';
     const x = { dtype: 'float32', shape: [64, 64] };
     const compute = tf.trace({ x }, ({ x }) => ({ y: tf.ops.matrixInverse(tf.ops.matMul(x, x)) }));
     compute({ x: Array.from({ length: 64 }, (_, i) => Array.from({ length: 64 }, (_, j) => +(i === j))) });`,
    { env: { MILLRACE_DEBUG: '3', MILLRACE_THREADS: '1' } },
  );
  assert.match(stderr, /1 × MatrixInverse takes the plain path: no generated kernel\n/);
  assert.match(stderr, /MatMul.* GFLOP\/s, [\d.]+% of peak/);
});

test('every back end has a peak', () => {
  for (const name of availableBackends()) {
    const peak = measurePeak(openBackend(name, 1), 0);
    assert.ok(peak > 0 && Number.isFinite(peak), `${name}: ${peak}`);
  }
});
