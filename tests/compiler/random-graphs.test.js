// Random fused graphs against the plain path, with NaN and infinities among their inputs.
import { test } from 'node:test';
import { EFFORT, SEED, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const MAX_SIZE = 6000;
const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);

/** Each grows the graph from `x`. None magnifies rounding errors much, so that results stay comparable. */
function growers(s, random, pool) {
  const axisOf = (x) => random.int(0, x.shape.length - 1);
  const like = (x) => random.pick(pool.filter((other) => `${other.shape}` === `${x.shape}`));
  const partner = (x) => {
    const shape = x.shape.map((size) => (random.chance(0.4) ? 1 : size)).slice(random.int(0, x.shape.length));
    return random.chance(0.5) ? like(x) : s.weights(shape);
  };
  const binary = (x) =>
    s.op(random.pick(['AddV2', 'Sub', 'Mul', 'Maximum', 'Minimum']), random.shuffled([x, partner(x)]));
  const unary = (x) => s.op(random.pick(['Relu', 'Tanh', 'Sigmoid', 'Neg', 'Abs', 'Erf', 'Relu6', 'Elu']), [x]);
  const anyRank = [
    binary,
    binary,
    binary,
    unary,
    unary,
    (x) => s.op('SelectV2', [s.fed(s.values(x.shape.slice(-1), () => random.int(0, 1), 'bool')), x, partner(x)]),
    (x) => s.op('ExpandDims', [x, random.int(0, x.shape.length)]),
    (x) => s.op('Pack', [x, like(x)], { axis: random.int(0, x.shape.length) }),
    (x) => s.op('AddV2', [x, s.op('Fill', [s.op('Shape', [x]), s.weights([])])]),
    (x) => {
      const factors = [];
      for (let rest = sizeOf(x.shape), factor = 2; rest > 1;) {
        if (rest % factor) factor++;
        else rest /= factors[factors.push(factor) - 1];
      }
      const shape = [1, 1, 1];
      for (const factor of factors) shape[random.int(0, 2)] *= factor;
      return s.op('Reshape', [x, shape]);
    },
  ];
  const withAxes = [
    (x) => s.op('Transpose', [x, random.shuffled(x.shape.map((_, axis) => axis))]),
    (x) => s.op('ReverseV2', [x, [axisOf(x)]]),
    (x) => s.op('ConcatV2', [x, like(x), axisOf(x)]),
    (x) => s.op('Tile', [x, x.shape.map(() => random.pick([1, 1, 2]))]),
    (x) => s.op('PadV2', [x, x.shape.map(() => [random.int(0, 1), random.int(0, 2)]), s.weights([])]),
    (x) =>
      s.op('MirrorPad', [x, x.shape.map((size) => [random.int(0, Math.min(2, size - 1)), Math.min(1, size - 1)])], {
        mode: random.pick(['REFLECT', 'SYMMETRIC']),
      }),
    (x) => s.op(random.pick(['Mean', 'Max', 'Min']), [x, axisOf(x)], { keep_dims: random.chance(0.7) }),
    (x) => s.op('Sub', [x, s.op('Mean', [x, axisOf(x)], { keep_dims: true })]),
    (x) => s.op('Softmax', [x]),
    (x) => random.pick(s.ops('Unpack', [x], { axis: 0, num: x.shape[0] }).outputs),
    (x) => {
      const axis = axisOf(x);
      const first = random.int(1, x.shape[axis]);
      const { outputs } = s.ops('SplitV', [x, [first, -1], axis], { num_split: 2 });
      return first < x.shape[axis] ? random.pick(outputs) : x;
    },
    (x) => {
      const begin = x.shape.map((size) => random.int(0, size - 1));
      const strides = x.shape.map(() => random.pick([1, 1, 1, 2, -1]));
      return s.op('StridedSlice', [x, begin, begin, strides], {
        end_mask: 2 ** x.shape.length - 1,
        begin_mask: random.int(0, 7) % 2 ** x.shape.length,
      });
    },
    (x) => {
      const axis = axisOf(x);
      const indices = s.fed(s.values([random.int(1, 9)], () => random.int(0, x.shape[axis] - 1), 'int32'));
      const table = random.chance(0.3) ? s.weights(x.shape) : x;
      return s.op('GatherV2', [table, random.chance(0.5) ? indices : s.op('ConcatV2', [indices, [0], 0]), axis]);
    },
  ];
  const product = (x) => {
    const depth = x.shape.at(-1);
    return s.op('BatchMatMulV2', [x, s.weights([depth, random.int(1, 40)], () => random.float(-1, 1) / depth)]);
  };
  return (x) =>
    random.pick([...anyRank, ...(x.shape.length ? withAxes : []), ...(x.shape.length > 1 ? [product, product] : [])])(
      x,
    );
}

test('random graphs give the answers of the plain path', () => {
  const random = seededRandom(SEED);
  for (let round = 0; round < 40 * EFFORT; round++) {
    const s = new Sketch(random);
    const rarity = random.pick([0, 0, 0.01]);
    const next = () => (random.chance(rarity) ? random.pick([NaN, Infinity, -Infinity]) : random.float(-2, 2));
    const pool = [s.input([random.int(1, 4), random.int(1, 12), random.int(1, 36)].slice(random.int(0, 2)), next)];
    const grow = growers(s, random, pool);
    for (let count = random.int(3, 25); count > 0; count--) {
      const y = grow(random.chance(0.75) ? pool.at(-1) : random.pick(pool));
      if (sizeOf(y.shape) <= MAX_SIZE && y.shape.length <= 5) pool.push(y);
    }
    const fetched = pool.filter((y) => y.operation.type !== 'Placeholder' && random.chance(0.15));
    s.check([s.op('Neg', [pool.at(-1)]), s.op('Neg', [pool[0]]), ...fetched]);
  }
});
