// Widened maps that are computed in overlapping strips. A small cache makes small images worth that.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  assertSameTensor,
  BACKENDS,
  compiledSession,
  EFFORT,
  observedRun,
  plainOps,
  plainSession,
  SEED,
  Sketch,
} from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const constant = (s, shape) => s.constant(s.values(shape));
const forChannels = (s, x) => s.weights(x.shape.slice(3));

/** None gives zero for a pixel of zeros, so padding that went through one would show. */
const PER_PIXEL = [
  (s, x) => s.op('Relu6', [s.op('AddV2', [s.op('Mul', [x, forChannels(s, x)]), forChannels(s, x)])]),
  (s, x) => s.op('Maximum', [s.op('BiasAdd', [x, forChannels(s, x)]), x]),
  (s, x) => s.op('Sub', [forChannels(s, x), s.op('Mul', [x, x])]),
];
/** What these add depends on where a pixel is. */
const BY_PLACE = [
  (s, x) => s.op('AddV2', [x, s.input(x.shape)]),
  (s, x) => s.op('AddV2', [x, constant(s, [x.shape[1], 1, 1])]),
  (s, x) => s.op('AddV2', [x, s.op('ReverseV2', [x, [1]])]),
];

/** Checks a window over a widened map, and gives for each back end whether some rows were computed twice. */
function recomputes(random, finish) {
  const s = new Sketch(random);
  const [stride, window] = [random.int(1, 2), random.pick([3, 3, 4])];
  const [width, depth, channels] = [random.int(4, 6), random.int(2, 3), random.pick([16, 21, 32])];
  const padding = random.pick(['SAME', 'VALID']);
  const height = padding === 'SAME' ? 96 * stride - random.int(0, stride - 1) : 95 * stride + window;
  const skip = random.int(1, 2);
  const sums = s.op('Conv2D', [s.input([1, height * skip, width, depth]), constant(s, [1, 1, depth, channels])], {
    strides: [1, skip, 1, 1],
    padding: 'SAME',
  });
  const wide = finish(s, sums);
  const type = random.pick(['DepthwiseConv2dNative', 'Conv2D']);
  const filter = constant(s, [window, 3, channels, random.int(1, 2)]);
  const y = s.op(type, [wide, filter], { strides: [1, stride, stride, 1], padding });
  const request = { feeds: s.feeds, fetches: [y, ...(random.chance(0.2) ? [wide] : [])].map(({ name }) => name) };
  const expected = plainSession(s.graph).run(request);
  return BACKENDS.map((backend) => {
    const label = `${backend.target.name}: ${s.notes.join('')}`;
    const [inStrips, whole] = [(4 * height * width * channels) / 1.6, 2 ** 30].map((l2Bytes) => {
      const session = compiledSession(s.graph, { ...backend, target: { ...backend.target, l2Bytes } });
      const { results, steps } = observedRun(session, request);
      session.close();
      expected.forEach((tensor, i) => assertSameTensor(results[i], tensor, label));
      assert.deepEqual(plainOps(steps), [], label);
      return steps.reduce((sum, { flops = 0 }) => sum + flops, 0);
    });
    return inStrips > whole;
  });
}

test('a window over strips of a widened map gives the answers of the plain path', () => {
  const random = seededRandom(SEED);
  const draws = Array.from({ length: 12 * EFFORT }, () => recomputes(random, random.pick(PER_PIXEL))).flat();
  const count = draws.filter(Boolean).length;
  assert.ok(count > draws.length / 2, `only ${count} of ${draws.length} runs had strips`);
});

test('a map is not cut into strips if it depends on more than each pixel', () => {
  const random = seededRandom(SEED);
  for (const finish of BY_PLACE) assert.ok(!recomputes(random, finish).includes(true));
});
