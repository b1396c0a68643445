// The generated kernels of the cells that are one op, against the plain ones.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { BACKENDS, compiledSession, Sketch } from '../support/fast-path.js';
import { property, repeat } from '../support/kernel-property.js';
import { seededRandom } from '../support/random.js';

const weightsOf = (s, rows, columns) => s.weights([rows, columns], () => s.random.float(-2, 2) / Math.sqrt(rows));

/** From `x` to `b`. */
const lstmInputs = (s, shape, cells) => [
  s.input(shape),
  ...repeat(2, () => s.input([shape.at(-2), cells])),
  weightsOf(s, shape.at(-1) + cells, 4 * cells),
  ...repeat(3, () => s.weights([cells])),
  s.weights([4 * cells]),
];

const lstmAttrs = (random) => ({ use_peephole: random.chance(0.5), cell_clip: random.pick([-1, 0, 0.7]) });
const int64 = (value) => tf.tensor(value, { dtype: 'int64' });

property('a step of an LSTM', 6, (s, { random, size }) => {
  const attrs = { ...lstmAttrs(random), forget_bias: random.pick([0, 1]) };
  return s.ops('LSTMBlockCell', lstmInputs(s, [size(9), size(40)], size(40)), attrs).outputs;
});

property('an LSTM over a sequence', 10, (s, { random, size }) => {
  const length = size(7);
  const limit = s[random.pick(['fed', 'constant'])](int64(random.pick([length, random.int(0, length)])));
  const inputs = [limit, ...lstmInputs(s, [length, size(5), size(40)], size(40))];
  return s.ops(random.pick(['BlockLSTM', 'BlockLSTMV2']), inputs, lstmAttrs(random)).outputs;
});

property('a step of a GRU', 6, (s, { size }) => {
  const [batch, width, cells] = [size(9), size(40), size(40)];
  const widths = [2 * cells, cells];
  const weights = [...widths.map((n) => weightsOf(s, width + cells, n)), ...widths.map((n) => s.weights([n]))];
  return s.ops('GRUBlockCell', [s.input([batch, width]), s.input([batch, cells]), ...weights]).outputs;
});

test('a length that a sequence does not have is reported', () => {
  for (const length of [-1, 4]) {
    const s = new Sketch(seededRandom(1));
    const lstm = s.op('BlockLSTM', [s.fed(int64(length)), ...lstmInputs(s, [3, 1, 2], 2)]);
    const reversed = s.op('ReverseSequence', [s.input([1, 3]), s.fed(int64([length]))], { seq_dim: 1 });
    const session = compiledSession(s.graph, BACKENDS[0]);
    assert.throws(() => session.run({ feeds: s.feeds, fetches: [lstm.name] }), /seq_len_max must be from 0 to 3/);
    assert.throws(() => session.run({ feeds: s.feeds, fetches: [reversed.name] }), /is not in \[0, 3\]/);
    session.close();
  }
});
