// Matrix products of integers, as in a model whose weights are quantized to eight bits.
import type { DType } from '../../core/dtype.js';
import { range } from '../../core/shape.js';
import { sliced } from '../primitives/view.js';
import { defineLowering } from './lowering.js';
import { factorsOf, transposedIf } from './products.js';

const LARGEST: Partial<Record<DType, number>> = { int8: 128, uint8: 255 };
/** Up to here, a float32 holds every integer. */
const EXACT_IN_FLOAT32 = 2 ** 24;

defineLowering(['MatMul', 'BatchMatMul', 'BatchMatMulV2', 'BatchMatMulV3'], {
  accepts: ({ inputs, outputs }) =>
    outputs[0].dtype === 'int32' && inputs.every(({ dtype }) => dtype === 'int32' || dtype in LARGEST),
  needsHost: true,
  lower({ op: { attrs }, graph, view, apply, outputShape }, inputs) {
    const transposes = [attrs.transpose_a || attrs.adj_x, attrs.transpose_b || attrs.adj_y].map(Boolean);
    const largestTerm = inputs.reduce((product, { dtype }) => product * (LARGEST[dtype] ?? Infinity), 1);
    const inFloats = largestTerm < EXACT_IN_FLOAT32;
    const [a, b] = inputs.map((x, i) =>
      transposedIf(transposes[i], view(inFloats ? apply('Cast', [x], { DstT: 'float32' }) : x)),
    );
    const factors = factorsOf(a, b);
    const axis = factors[0].shape.length - 1;
    if (!inFloats)
      return [graph.reshape(graph.reduce('addInt', graph.map('multiplyInt', ...factors), [axis]), outputShape())];
    // Floats have the quickest kernels, and a sum of few enough of these terms is exact.
    const [depth, run] = [factors[0].shape[axis], Math.floor(EXACT_IN_FLOAT32 / largestTerm)];
    const sums = range(Math.ceil(depth / run)).map((i) => {
      const [left, right] = factors.map((factor) => sliced(factor, axis, i * run, Math.min(run, depth - i * run)));
      return graph.map('floatToInt', graph.dot(left, right, axis));
    });
    return [sums.reduce((total, sum) => graph.map('addInt', total, sum))];
  },
});
