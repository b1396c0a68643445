// Complex numbers, as their two parts: enough to get into a Fourier transform and out again.
import { Tensor } from '../../core/tensor.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { OpName } from '../../kernel/registry.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo } from '../primitives/view.js';
import { defineLowering, type Lowering, type LoweringContext } from './lowering.js';
import { Pending, PendingPair, type Operand } from './operand.js';

/** Past this size, or below its inverse, a number is scaled by as much before it is squared. */
const EXTREME = 2 ** 62;
const SCALE = 2 ** 80;

/** Its real and imaginary parts. */
export function partsOf({ apply, view }: LoweringContext<unknown>, z: Operand): readonly View[] {
  if (z instanceof PendingPair) return z.parts;
  if (!(z instanceof Tensor)) throw new Refusal('its complex input is empty, or comes from outside');
  return [view(apply('Real', [z])), view(apply('Imag', [z]))];
}

export const complexOf = (parts: readonly View[]): PendingPair => new PendingPair('complex64', parts);

export function magnitudeOf(g: PrimitiveGraph, parts: readonly View[]): View {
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

export const productOf = (g: PrimitiveGraph, [a, b]: readonly View[], [c, d]: readonly View[]): View[] => [
  g.map('subtract', g.map('multiply', a, c), g.map('multiply', b, d)),
  g.map('add', g.map('multiply', a, d), g.map('multiply', b, c)),
];

type Formulas = Partial<Record<OpName, (g: PrimitiveGraph, z: readonly View[], w: readonly View[]) => View[]>>;

const FORMULAS: Formulas = {
  Real: (_, [re]) => [re],
  Imag: (_, [, im]) => [im],
  ComplexAbs: (g, z) => [magnitudeOf(g, z)],
  Conj: (g, [re, im]) => [re, g.map('negate', im)],
  Mul: productOf,
};

export const isComplex64 = ({ attrs }: BoundOp): boolean => attrs.T === 'complex64' && attrs.Tout !== 'float64';

/** A formula gives one view for a real result. One of a single operand gets that twice. */
export function defineFormulas(formulas: Formulas): void {
  for (const [name, formula] of Object.entries(formulas)) {
    defineLowering(name as OpName, {
      accepts: isComplex64,
      lower(context, [z, w = z]) {
        const parts = formula(context.graph, partsOf(context, z), partsOf(context, w));
        return parts.length === 1 ? parts : [complexOf(parts)];
      },
    });
  }
}

defineFormulas(FORMULAS);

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

/** The op on one part of each complex input: 0 for the real one, and 1 for the imaginary. */
export function onParts(
  context: LoweringContext<object>,
  inputs: readonly Operand[],
  whichOf: (input: number) => number,
): View[] {
  const { op, applyAll, view } = context;
  const reals = inputs.map((x, i) =>
    x.dtype === 'complex64' ? new Pending('float32', partsOf(context, x)[whichOf(i)]) : x,
  );
  const attrs = Object.entries(op.attrs).map(([name, value]) => [name, value === 'complex64' ? 'float32' : value]);
  return applyAll(op.type as OpName, reals, Object.fromEntries(attrs)).map(view);
}

/** For the ops that do the same to each part. */
export const partwise: Lowering<object> = {
  accepts: ({ outputs }) => outputs[0]?.dtype === 'complex64',
  lower(context, inputs) {
    const [reals, imaginaries] = [0, 1].map((part) => onParts(context, inputs, () => part));
    return reals.map((re, i) => complexOf([re, imaginaries[i]]));
  },
};

defineLowering(
  ['AddV2', 'Sub', 'Neg', 'Reshape', 'ExpandDims', 'Squeeze', 'Transpose', 'Slice', 'StridedSlice', 'Pad', 'ConcatV2'],
  partwise,
);
