// Graphs on which the compiler once gave a wrong answer.
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

test('an int64 that is cast to int32 and back loses its high bits', () => {
  const s = new Sketch(seededRandom(1));
  const wide = s.fed(tf.tensor([2n ** 40n + 5n, -(2n ** 63n), 7n], { dtype: 'int64' }));
  const back = s.op('Cast', [s.op('Cast', [wide], { DstT: 'int32' })], { DstT: 'int64' });
  s.check([back, s.op('Tanh', [s.input([40])])], { allowPlain: true });
});
