// Large results of dtypes that are not words have the very bytes that the plain kernels give.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HALF_CODECS } from '../../dist/core/half.js';
import { BACKENDS, compiledSession, observedRun, plainOps, plainSession, Sketch } from '../support/fast-path.js';
import { repeat } from '../support/kernel-property.js';
import { seededRandom } from '../support/random.js';

const bytesOf = ({ elements }) => Buffer.from(elements.buffer, elements.byteOffset, elements.byteLength);

/** A transpose of floats comes first, which is worth compiling, and leaves the result's elements apart. */
async function assertPacked(dtype, shape, next) {
  const s = new Sketch(seededRandom(1));
  const floats = s.op('Transpose', [s.op('Neg', [s.input(shape, (_, i) => next(i, s.random))]), [1, 0]]);
  const y = s.op('Cast', [floats], { DstT: dtype });
  const request = { feeds: s.feeds, fetches: [y.name, s.op('Reshape', [y, [-1]]).name] };
  const expected = plainSession(s.graph).run(request);
  for (const backend of BACKENDS) {
    const session = compiledSession(s.graph, backend);
    const { results, steps } = observedRun(session, request);
    assert.deepEqual(plainOps(steps), []);
    for (const all of [results, await session.runAsync(request)]) {
      all.forEach((result, i) => {
        const label = `${dtype}[${shape}] on ${backend.target.name}`;
        assert.deepEqual([result.dtype, result.shape], [dtype, expected[i].shape], label);
        assert.ok(bytesOf(result).equals(bytesOf(expected[i])), label);
      });
    }
    session.close();
  }
}

for (const dtype of ['float16', 'bfloat16']) {
  test(`every ${dtype}`, () => {
    // Generated code takes a subnormal float32 as zero.
    const values = repeat(2 ** 16, HALF_CODECS[dtype].decode).filter((x) => !x || Math.abs(x) >= 2 ** -126);
    return assertPacked(dtype, [3, 21847], (i) => values[i % values.length]);
  });
}

for (const dtype of ['bool', 'int8', 'uint8', 'int16', 'uint16', 'int64']) {
  test(`${dtype}, in any number`, async () => {
    for (const columns of [2732, 2733, 2734, 2735])
      await assertPacked(dtype, [3, columns], (_, { int, chance }) => (chance(0.3) ? 0 : int(-70000, 70000)));
  });
}
