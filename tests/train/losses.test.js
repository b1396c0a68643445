import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { losses } from '../../dist/train.js';
import { assertFails } from '../support/status.js';
import { assertValues, keras, MODES } from '../support/training.js';

for (const [i, { name, options, targets, predictions, value, gradient }] of keras.losses.entries()) {
  test(`${name} gives Keras's value and gradient in case ${i}`, () => {
    const p = tf.tensor(predictions);
    const y = tf.tensor(targets, { dtype: [targets].flat(3).every(Number.isInteger) ? 'int32' : 'float32' });
    const specOf = ({ dtype, shape }) => ({ dtype, shape: [-1, ...shape.slice(1)] });
    assertValues(losses[name](targets, predictions, options ?? undefined), [value], 'from literals');
    for (const [mode, compile] of Object.entries(MODES)) {
      const step = compile({ y: specOf(y), p: specOf(p) }, (b) => {
        const tape = new tf.GradientTape();
        tape.watch(b.p);
        const loss = tape.record(() => losses[name](b.y, b.p, options ?? undefined));
        return { loss, gradient: tape.gradient(loss, [b.p])[0] };
      });
      const results = step({ y, p });
      assertValues(results.loss, [value], mode);
      assertValues(results.gradient, gradient, mode);
    }
  });
}

test('labels may be bytes or booleans, and certainty costs a finite loss', () => {
  assertValues(losses.sparseCrossEntropy(Uint8Array.of(1), [[0.5, 0.5]]), [Math.LN2]);
  assertValues(losses.binaryCrossEntropy([true], [0]), [-Math.log(1e-7)]);
});

test('targets that do not fit are refused, and never broadcast', () => {
  const logits = tf.ones([3, 2]);
  assertFails(() => losses.meanSquaredError([1, 2], logits), 'INVALID_ARGUMENT', /\[2\] do not fit .*\[3, ?2\]/);
  assertFails(() => losses.sparseCrossEntropy(tf.ones([3]), logits), 'INVALID_ARGUMENT', /must be integers/);
  assertFails(() => losses.sparseCrossEntropy([0, 1, 2], logits), 'INVALID_ARGUMENT', /2/);
  assertFails(() => losses.crossEntropy([1], [1n]), 'INVALID_ARGUMENT', /must be floats/);
  assertFails(() => losses.crossEntropy(logits, logits, { from_logits: true }), 'INVALID_ARGUMENT', /fromLogits/);
});

test('a traced loss does not broadcast a batch of one either', () => {
  const spec = { dtype: 'float32', shape: [-1] };
  const loss = tf.trace({ y: spec, p: spec }, ({ y, p }) => ({ loss: losses.meanSquaredError(y, p) }));
  assertFails(() => loss({ y: [1], p: [1, 2] }), 'INVALID_ARGUMENT');
});

test('a traced loss refuses targets of the right size in another shape', () => {
  const spec = { dtype: 'float32', shape: [-1, -1] };
  const loss = tf.trace({ y: spec, p: spec }, ({ y, p }) => ({ loss: losses.meanSquaredError(y, p) }));
  const p = tf.ones([2, 3]);
  assertValues(loss({ y: tf.fill([2, 3], 3), p }).loss, [4]);
  assertFails(() => loss({ y: tf.ones([3, 2]), p }), 'INVALID_ARGUMENT');
  assertFails(() => loss({ y: tf.ones([1, 3]), p }), 'INVALID_ARGUMENT');
});
