// Generated kernels on float16 and bfloat16, against the plain ones.
import { describe, test } from 'node:test';
import { HALF_CODECS } from '../../dist/core/half.js';
import { Sketch } from '../support/fast-path.js';
import { property, repeat, SPECIAL } from '../support/kernel-property.js';

for (const [dtype, lastPlace] of [
  ['float16', 2 ** -10],
  ['bfloat16', 2 ** -7],
]) {
  const widen = (s, x) => s.op('Cast', [x], { DstT: 'float32' });
  const fed = (s, shape, next) => s.fed(s.values(shape, next, dtype));
  const weights = (s, shape) => s.op('Cast', [s.weights(shape)], { DstT: dtype });

  describe(dtype, () => {
    test('every value, and all that lie at and beside the middle of two, round as the plain cast does', () => {
      const { decode } = HALF_CODECS[dtype];
      const isNormal = (value) => !(Math.abs(value) < 2 ** -125);
      const middles = repeat(2 ** 16, (bits) => [decode(bits), (decode(bits) + decode(bits + 1)) / 2]).flat();
      const values = [...middles, 65520, -65520, 3.4e38]
        .filter((value) => isNormal(value) && !Number.isNaN(value))
        .flatMap((value) => [1, 1 - 2 ** -23, 1 + 2 ** -23].map((factor) => value * factor))
        .concat(SPECIAL);
      const s = new Sketch();
      s.check([widen(s, s.op('Cast', [s.input([values.length], (_, i) => values[i])], { DstT: dtype }))], {
        tolerance: 0,
      });
    });

    property('casts to and from the other dtypes', 4, (s, { random, size }) => {
      const x = fed(s, [size()], () => random.float(-300, 300));
      const others = ['float16', 'bfloat16', 'int8', 'uint16', 'int32', 'int64', 'bool'].map((DstT) =>
        s.op('Cast', [x], { DstT }),
      );
      return [...others, ...others.map((y) => s.op('Cast', [y], { DstT: dtype }))];
    });

    property(
      'running sums',
      4,
      (s, { random, size }) => widen(s, s.op('Cumsum', [fed(s, [size(9), size()]), random.int(0, 1)])),
      { tolerance: lastPlace },
    );

    property('each op of a chain rounds its result', 4, (s, { random, size }) => {
      const shape = [size(9), size(40)];
      const [x, y] = [fed(s, shape), fed(s, shape, () => random.float(1, 300))];
      const z = s.op('Sub', [s.op('AddV2', [s.op('Mul', [x, y]), y]), s.constant(s.values(shape, undefined, dtype))]);
      const moved = s.op('Pad', [
        s.op('Transpose', [s.op('Relu', [z]), [1, 0]]),
        [
          [1, 0],
          [0, 2],
        ],
      ]);
      return [moved, s.op('SelectV2', [s.op('Less', [x, z]), x, s.op('OnesLike', [x])]), s.op('Max', [z, 1])];
    });

    property(
      'layers',
      4,
      (s, { random, size }) => {
        const [inputs, outputs] = [size(20), size(40)];
        const window = { strides: [1, random.int(1, 2), 1, 1], padding: 'SAME' };
        const x = fed(s, [size(2), size(9), size(9), inputs]);
        const statistics = repeat(4, () => s.weights([inputs], () => random.float(0.5, 2)));
        const rows = fed(s, [size(20), inputs]);
        return [
          s.op('Conv2D', [x, weights(s, [3, 3, inputs, outputs])], window),
          s.op('FusedBatchNormV3', [x, ...statistics], { is_training: random.chance(0.5) }),
          ...['MaxPool', 'AvgPool'].map((type) => s.op(type, [x], { ...window, ksize: [1, 2, 3, 1] })),
          s.op('BiasAdd', [rows, weights(s, [inputs])]),
          s.op('MatMul', [rows, s.constant(s.values([inputs, outputs], undefined, dtype))]),
          ...['Softmax', 'Tanh', 'Sigmoid'].map((type) => s.op(type, [rows])),
          s.op('Mean', [x, [1, 2]]),
        ].map((y) => widen(s, y));
      },
      // Sums in another order may round the other way.
      { tolerance: lastPlace },
    );

    property('a max pool gives no less than the plain one', 1, (s) => {
      const x = fed(s, [1, 2, 2, 3], (_, i) => [-Infinity, NaN, 1][i % 3]);
      return s.op('MaxPool', [x], { ksize: [1, 2, 2, 1], strides: [1, 1, 1, 1], padding: 'VALID' });
    });
  });
}
