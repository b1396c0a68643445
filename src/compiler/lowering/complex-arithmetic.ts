// What spectral layers and their gradients do with complex numbers, between the transforms.
import { range } from '../../core/shape.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { complexOf, defineFormulas, isComplex64, magnitudeOf, onParts, partwise, productOf } from './complex.js';
import { defineLowering } from './lowering.js';
import { half, isNegative, times, withSignOf } from './shorthand.js';
import { atan2 } from './trigonometry.js';

type Parts = readonly View[];

defineLowering(
  [
    ...(['Add', 'AddN', 'BiasAdd', 'Sum', 'Mean', 'Cumsum', 'Select', 'SelectV2', 'ZerosLike', 'Fill'] as const),
    ...(['Pack', 'Unpack', 'Split', 'SplitV', 'GatherV2', 'Tile', 'Roll', 'ReverseV2', 'BroadcastTo'] as const),
    ...(['PadV2', 'MirrorPad', 'StridedSliceGrad'] as const),
  ],
  partwise,
);
defineLowering('UnsortedSegmentSum', { ...partwise, needsHost: true });

const isZero = (g: PrimitiveGraph, x: View): View => g.map('equal', x, g.float(0));
const chosen = (g: PrimitiveGraph, mask: View, z: Parts, w: Parts): View[] =>
  z.map((part, i) => g.map('select', mask, part, w[i]));
const zeroWhereZero = (g: PrimitiveGraph, [re, im]: Parts, otherwise: Parts): View[] =>
  chosen(g, g.map('and', isZero(g, re), isZero(g, im)), [g.float(0), g.float(0)], otherwise);

/** By Smith's method, which does not overflow where the quotient does not. */
function quotientOf(g: PrimitiveGraph, z: Parts, w: Parts): View[] {
  const isSteep = g.map('less', g.map('abs', w[0]), g.map('abs', w[1]));
  const [[a, b], [c, d]] = [z, w].map(([re, im]) => chosen(g, isSteep, [im, g.map('negate', re)], [re, im]));
  const ratio = g.map('divide', d, c);
  const isReal = isZero(g, w[1]);
  const plusScaled = (x: View, y: View): View =>
    g.map('select', isReal, x, g.map('add', x, g.map('multiply', y, ratio)));
  return [plusScaled(a, b), plusScaled(b, g.map('negate', a))].map((part) => g.map('divide', part, plusScaled(c, d)));
}

function exponentialOf(g: PrimitiveGraph, [re, im]: Parts): View[] {
  // The length may overflow where a part does not, so it is applied in two steps.
  const root = g.map('exp', half(g, re));
  return (['cos', 'sin'] as const).map((op) => {
    const factor = g.map(op, im);
    const vanishes = g.map('or', isZero(g, root), isZero(g, factor));
    return g.map('select', vanishes, g.float(0), g.map('multiply', g.map('multiply', factor, root), root));
  });
}

function rootOf(g: PrimitiveGraph, z: Parts): View[] {
  const [re, im] = z;
  const [run, rise] = z.map((part) => g.map('abs', part));
  const quarters = [run, rise].map((size) => times(g, size, 0.25));
  const large = times(g, g.map('sqrt', g.map('add', quarters[0], magnitudeOf(g, quarters))), Math.SQRT2);
  const small = g.map('select', isZero(g, large), large, g.map('divide', half(g, rise), large));
  const finite = chosen(g, isNegative(g, re), [small, large], [large, small]);
  const [across, up] = chosen(g, g.map('equal', rise, g.float(Infinity)), [rise, rise], finite);
  return [across, withSignOf(g, up, im)];
}

defineFormulas({
  Div: quotientOf,
  RealDiv: quotientOf,
  DivNoNan: (g, z, w) => zeroWhereZero(g, w, quotientOf(g, z, w)),
  MulNoNan: (g, z, w) => zeroWhereZero(g, w, productOf(g, z, w)),
  Reciprocal: (g, z) => quotientOf(g, [g.float(1), g.float(0)], z),
  Square: productOf,
  Exp: exponentialOf,
  Sqrt: rootOf,
  Angle: (g, [re, im]) => [atan2(g, im, re)],
  Log: (g, z) => [g.map('log', magnitudeOf(g, z)), atan2(g, z[1], z[0])],
});

defineLowering(['MatMul', 'BatchMatMul', 'BatchMatMulV2', 'Einsum'], {
  accepts: (op) => isComplex64(op) && op.inputs.length === 2,
  lower(context, inputs) {
    const { op, graph, apply } = context;
    const factors = inputs.map((z, i) => (op.attrs[i ? 'adj_y' : 'adj_x'] ? apply('Conj', [z]) : z));
    // Bit i of a product's number says which part of factor i it takes.
    const [rr, ir, ri, ii] = range(4).map((bits) => onParts(context, factors, (i) => (bits >> i) & 1)[0]);
    return [complexOf([graph.map('subtract', rr, ii), graph.map('add', ir, ri)])];
  },
});

defineLowering('ConjugateTranspose', {
  accepts: isComplex64,
  lower: ({ apply }, [z, order]) => [apply('Transpose', [apply('Conj', [z]), order])],
});
