import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { seededRandom } from '../support/random.js';

for (const dtype of ['int32', 'uint32', 'int64', 'uint64']) {
  test(`Unique numbers ${dtype} keys in the order in which they first come`, () => {
    const random = seededRandom(dtype.length);
    const [bits, wrap] = [+dtype.slice(-2), dtype.startsWith('u') ? BigInt.asUintN : BigInt.asIntN];
    for (const count of [1, 63, 64, 65, 1024, 5000]) {
      for (const spread of [1, 20, count]) {
        // Some keys differ only in their upper half, and some only in their lower.
        const draw = () => BigInt(random.int(-spread, spread)) << BigInt(random.pick([0, bits / 2]));
        const keys = Array.from({ length: count }, () => wrap(bits, draw()));
        const given = bits === 64 ? keys : keys.map(Number);
        const { y, idx, count: counts } = tf.ops.uniqueWithCounts(tf.tensor(given, { dtype }));
        const distinct = [...new Set(given)];
        assert.deepEqual([...y.data()], distinct);
        assert.deepEqual(
          [...idx.data()].map((number) => distinct[number]),
          given,
        );
        const tally = distinct.map(() => 0);
        for (const number of idx.data()) tally[number]++;
        assert.deepEqual([...counts.data()], tally);
      }
    }
  });
}
