// Complex numbers, as their two parts: enough to get into a Fourier transform and out again.
import { Tensor } from '../../core/tensor.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { OpName } from '../../kernel/registry.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo } from '../primitives/view.js';
import { defineLowering, type LoweringContext } from './lowering.js';
import { Pending, PendingPair, type Operand } from './operand.js';
import { atan2 } from './trigonometry.js';

/** Past this size, or below its inverse, a number is scaled by as much before it is squared. */
const EXTREME = 2 ** 62;
const SCALE = 2 ** 80;

/** Its real and imaginary parts. */
export function partsOf({ apply, view }: LoweringContext<unknown>, z: Operand): readonly View[] {
  if (z instanceof PendingPair) return z.parts;
  if (!(z instanceof Tensor)) throw new Refusal('its complex input comes from outside');
  return [view(apply('Real', [z])), view(apply('Imag', [z]))];
}

export const complexOf = (parts: readonly View[]): PendingPair => new PendingPair('complex64', parts);

function magnitudeOf(g: PrimitiveGraph, parts: readonly View[]): View {
  const sizes = parts.map((part) => g.map('abs', part));
  const larger = g.map('maximumOrFirst', ...sizes);
  const scaleUp = g.map('select', g.map('less', larger, g.float(1 / EXTREME)), g.float(SCALE), g.float(1));
  const scale = g.map('select', g.map('less', g.float(EXTREME), larger), g.float(1 / SCALE), scaleUp);
  const squares = sizes.map((size) => g.map('multiply', size, scale)).map((size) => g.map('multiply', size, size));
  const isInfinite = g.map('or', ...sizes.map((size) => g.map('equal', size, g.float(Infinity))));
  return g.map(
    'select',
    isInfinite,
    g.float(Infinity),
    g.map('divide', g.map('sqrt', g.map('add', ...squares)), scale),
  );
}

/** One view for a real result. */
const FORMULAS = {
  Real: (_, [re]) => [re],
  Imag: (_, [, im]) => [im],
  ComplexAbs: (g, z) => [magnitudeOf(g, z)],
  Angle: (g, [re, im]) => [atan2(g, im, re)],
  Conj: (g, [re, im]) => [re, g.map('negate', im)],
  Mul: (g, [a, b], [c, d]) => [
    g.map('subtract', g.map('multiply', a, c), g.map('multiply', b, d)),
    g.map('add', g.map('multiply', a, d), g.map('multiply', b, c)),
  ],
} satisfies Partial<Record<OpName, (g: PrimitiveGraph, ...operands: (readonly View[])[]) => View[]>>;

const isComplex64 = ({ attrs }: BoundOp): boolean => attrs.T === 'complex64' && attrs.Tout !== 'float64';

for (const [name, formula] of Object.entries(FORMULAS)) {
  defineLowering(name as keyof typeof FORMULAS, {
    accepts: isComplex64,
    lower(context, [z, w = z]) {
      const parts = formula(context.graph, partsOf(context, z), partsOf(context, w));
      return parts.length === 1 ? parts : [complexOf(parts)];
    },
  });
}

defineLowering('Complex', {
  accepts: ({ attrs }) => attrs.T === 'float32' && attrs.Tout === 'complex64',
  lower: ({ view, outputShape }, parts) => [complexOf(parts.map((part) => broadcastTo(view(part), outputShape())))],
});

defineLowering('Cast', {
  accepts: ({ attrs: { SrcT, DstT } }) => [SrcT, DstT].sort().join() === 'complex64,float32',
  lower(context, [x]) {
    if (x.dtype === 'complex64') return [partsOf(context, x)[0]];
    return [complexOf([context.view(x), broadcastTo(context.graph.float(0), x.shape)])];
  },
});

// These do the same to each part.
defineLowering(
  ['AddV2', 'Sub', 'Neg', 'Reshape', 'ExpandDims', 'Squeeze', 'Transpose', 'Slice', 'StridedSlice', 'Pad', 'ConcatV2'],
  {
    accepts: isComplex64,
    lower(context, inputs) {
      const { op, apply, view } = context;
      const parts = [0, 1].map((part) => {
        const reals = inputs.map((x) =>
          x.dtype === 'complex64' ? new Pending('float32', partsOf(context, x)[part]) : x,
        );
        return view(apply(op.type as OpName, reals, { ...op.attrs, T: 'float32' }));
      });
      return [complexOf(parts)];
    },
  },
);
