import type { LaneOp } from '../../codegen/kernels/lane-ops.js';
import { isHalf, type DType } from '../../core/dtype.js';
import { sameShape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { numbersOf } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { OpName } from '../../kernel/registry.js';
import { SELU_SCALE, SELU_SCALE_ALPHA } from '../../ops/nn/activations.js';
import type { Attrs } from '../../proto/op-def.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, withLayout } from '../primitives/view.js';
import { LANE_BOUND } from '../program/lanes.js';
import { allFitInLanes, defineLowering, withT, type LoweringContext } from './lowering.js';
import { Pending, type Operand } from './operand.js';
import { clamped, isNegative, isPositive, plus, reciprocal, square, times } from './shorthand.js';

type Formula = (g: PrimitiveGraph, args: readonly View[], attrs: Attrs) => View;

const direct =
  (op: LaneOp): Formula =>
  (g, args) =>
    g.map(op, ...args);
const swapped =
  (op: LaneOp): Formula =>
  (g, [x, y]) =>
    g.map(op, y, x);
const negated =
  (formula: Formula): Formula =>
  (g, args, attrs) =>
    g.map('not', formula(g, args, attrs));

const zeroWhereZero = (g: PrimitiveGraph, x: View, otherwise: View): View =>
  g.map('select', g.map('equal', x, g.float(0)), g.float(0), otherwise);
/** A product, so that a NaN in the gradient shows. */
const masked = (g: PrimitiveGraph, dy: View, mask: View): View => g.map('multiply', dy, g.map('and', mask, g.float(1)));

export const FLOAT_FORMULAS: Partial<Record<OpName, Formula>> = {
  Add: direct('add'),
  AddV2: direct('add'),
  AddN: (g, args) => args.reduce((sum, x) => g.map('add', sum, x)),
  Sub: direct('subtract'),
  Mul: direct('multiply'),
  Div: direct('divide'),
  RealDiv: direct('divide'),
  DivNoNan: (g, [x, y]) => zeroWhereZero(g, y, g.map('divide', x, y)),
  MulNoNan: (g, [x, y]) => zeroWhereZero(g, y, g.map('multiply', x, y)),
  Xdivy: (g, [x, y]) => zeroWhereZero(g, x, g.map('divide', x, y)),
  Xlogy: (g, [x, y]) => zeroWhereZero(g, x, g.map('multiply', x, g.map('log', y))),
  Xlog1py: (g, [x, y]) => zeroWhereZero(g, x, g.map('multiply', x, g.map('log1p', y))),
  Maximum: direct('maximum'),
  Minimum: direct('minimum'),
  SquaredDifference: (g, [x, y]) => square(g, g.map('subtract', x, y)),
  Neg: direct('negate'),
  Abs: direct('abs'),
  Sign: (g, [x]) => g.map('select', isPositive(g, x), g.float(1), g.map('select', isNegative(g, x), g.float(-1), x)),
  Square: (g, [x]) => square(g, x),
  Sqrt: direct('sqrt'),
  Rsqrt: (g, [x]) => reciprocal(g, g.map('sqrt', x)),
  Reciprocal: (g, [x]) => reciprocal(g, x),
  Inv: (g, [x]) => reciprocal(g, x),
  Floor: direct('floor'),
  Ceil: direct('ceil'),
  Round: direct('round'),
  Rint: direct('round'),
  Exp: direct('exp'),
  Expm1: direct('expm1'),
  Log: direct('log'),
  Log1p: direct('log1p'),
  Tanh: direct('tanh'),
  Sigmoid: direct('sigmoid'),
  Erf: direct('erf'),
  Erfc: direct('erfc'),
  Sin: direct('sin'),
  Cos: direct('cos'),
  Relu: direct('relu'),
  Relu6: direct('relu6'),
  LeakyRelu: (g, [x], { alpha }) => g.map('select', isPositive(g, x), x, times(g, x, alpha as number)),
  Elu: (g, [x]) => g.map('select', isNegative(g, x), g.map('expm1', x), x),
  Selu: (g, [x]) =>
    g.map('select', isNegative(g, x), times(g, g.map('expm1', x), SELU_SCALE_ALPHA), times(g, x, SELU_SCALE)),
  Softplus: (g, [x]) => g.map('add', g.map('relu', x), g.map('log1p', g.map('exp', g.map('negate', g.map('abs', x))))),
  Softsign: (g, [x]) => g.map('divide', x, plus(g, g.map('abs', x), 1)),
  ReluGrad: (g, [dy, x]) => masked(g, dy, isPositive(g, x)),
  Relu6Grad: (g, [dy, x]) => masked(g, dy, g.map('and', isPositive(g, x), g.map('less', x, g.float(6)))),
  LeakyReluGrad: (g, [dy, x], { alpha }) => g.map('select', isPositive(g, x), dy, times(g, dy, alpha as number)),
  EluGrad: (g, [dy, y]) => g.map('select', isNegative(g, y), g.map('multiply', dy, plus(g, y, 1)), dy),
  SeluGrad: (g, [dy, y]) =>
    g.map('multiply', dy, g.map('select', isNegative(g, y), plus(g, y, SELU_SCALE_ALPHA), g.float(SELU_SCALE))),
  SoftsignGrad: (g, [dy, x]) => g.map('divide', dy, square(g, plus(g, g.map('abs', x), 1))),
  ReciprocalGrad: (g, [y, dy]) => zeroWhereZero(g, dy, g.map('multiply', g.map('multiply', g.map('negate', dy), y), y)),
  SoftplusGrad: (g, [dy, x]) => g.map('multiply', dy, g.map('sigmoid', x)),
  TanhGrad: (g, [y, dy]) => g.map('multiply', dy, g.map('subtract', g.float(1), square(g, y))),
  SigmoidGrad: (g, [y, dy]) => g.map('multiply', g.map('multiply', dy, y), g.map('subtract', g.float(1), y)),
  SqrtGrad: (g, [y, dy]) => zeroWhereZero(g, dy, g.map('divide', times(g, dy, 0.5), y)),
  RsqrtGrad: (g, [y, dy]) =>
    zeroWhereZero(g, dy, g.map('multiply', g.map('multiply', times(g, dy, -0.5), y), square(g, y))),
  Equal: direct('equal'),
  NotEqual: negated(direct('equal')),
  Less: direct('less'),
  LessEqual: direct('lessOrEqual'),
  Greater: swapped('less'),
  GreaterEqual: swapped('lessOrEqual'),
  IsNan: (g, [x]) => g.map('not', g.map('equal', x, x)),
  IsInf: (g, [x]) => g.map('equal', g.map('abs', x), g.float(Infinity)),
  IsFinite: (g, [x]) => g.map('less', g.map('abs', x), g.float(Infinity)),
};

/** For every integer dtype, and for booleans: their results stay within the range of their operands. */
const INTEGER_FORMULAS: Partial<Record<OpName, Formula>> = {
  Maximum: direct('maximumInt'),
  Minimum: direct('minimumInt'),
  Equal: direct('equalInt'),
  NotEqual: negated(direct('equalInt')),
  Less: direct('lessInt'),
  LessEqual: negated(swapped('lessInt')),
  Greater: swapped('lessInt'),
  GreaterEqual: negated(direct('lessInt')),
  LogicalAnd: direct('and'),
  LogicalOr: direct('or'),
  LogicalNot: direct('not'),
};

const sum = (a: number, b: number): number => a + b;

/** For int32, which wraps around as lanes do, and for int64: the op, that on floats, and how the bound grows. */
const ARITHMETIC: Partial<Record<OpName, readonly [LaneOp, LaneOp, (a: number, b: number) => number]>> = {
  Add: ['addInt', 'add', sum],
  AddV2: ['addInt', 'add', sum],
  Sub: ['subtractInt', 'subtract', sum],
  Mul: ['multiplyInt', 'multiply', (a, b) => a * b],
};

function acceptsFormula(op: BoundOp): boolean {
  const [name, { dtype }] = [op.type as OpName, op.inputs[0]];
  if (!allFitInLanes(op) || isHalf(dtype)) return false;
  if (dtype === 'float32') return name in FLOAT_FORMULAS;
  return name in INTEGER_FORMULAS || (name in ARITHMETIC && (dtype === 'int32' || dtype === 'int64'));
}

/** The value of a known operand of one element. */
export const scalarValue = (operand: Operand): number | undefined =>
  operand instanceof Tensor && operand.size === 1 ? numbersOf(operand)[0] : undefined;

function lowerFormula(
  { op, attrs, graph, view, boundOf, narrowInt64 }: LoweringContext,
  inputs: readonly Operand[],
): View | Operand {
  const [name, { dtype }] = [op.type as OpName, op.inputs[0]];
  const one = name === 'Mul' ? inputs.findIndex((input) => !input.shape.length && scalarValue(input) === 1) : -1;
  if (one >= 0) return inputs[1 - one];
  if (name.endsWith('Grad') && !sameShape(inputs[0].shape, inputs[1].shape)) throw new Refusal('it does not broadcast');
  const args = inputs.map(view);
  const formula = (dtype === 'float32' ? FLOAT_FORMULAS : INTEGER_FORMULAS)[name];
  if (formula) return formula(graph, args, attrs);
  const [laneOp, onFloats, growth] = ARITHMETIC[name]!;
  const result = graph.map(laneOp, ...args);
  // One more, since the least int32 is just past its own bound.
  const bound = growth(boundOf(inputs[0]), boundOf(inputs[1])) + 1;
  if (dtype === 'int32' || bound <= LANE_BOUND) return new Pending(dtype, result, bound);
  return narrowInt64(result, graph.map(onFloats, ...args.map((x) => graph.map('intToFloat', x))));
}

defineLowering(Object.keys({ ...FLOAT_FORMULAS, ...INTEGER_FORMULAS }) as OpName[], {
  accepts: acceptsFormula,
  lower: (context, inputs) => [lowerFormula(context as LoweringContext, inputs)],
});

defineLowering('Pow', {
  accepts: withT('float32'),
  lower({ graph, view, outputShape }, [base, power]) {
    const [x, exponent] = [broadcastTo(view(base), outputShape()), scalarValue(power)];
    // The gradient of a square has this one.
    if (exponent === 1) return [x];
    if (exponent === 2) return [square(graph, x)];
    if (exponent === 3) return [graph.map('multiply', square(graph, x), x)];
    return [graph.map('pow', x, view(power))];
  },
});

defineLowering('ClipByValue', {
  accepts: withT('float32'),
  lower({ graph, view }, [x, low, high]) {
    if ([low, high].some(({ shape }) => shape.length && !sameShape(shape, x.shape)))
      throw new Refusal('it does not broadcast');
    return [clamped(graph, view(x), view(low), view(high))];
  },
});

/** Lines a vector up with one axis of a tensor of `rank` dimensions. */
export function alongAxis(vector: View, axis: number, rank: number): View {
  const trailing = new Array<number>(rank - 1 - axis).fill(1);
  return withLayout(vector, [...vector.shape, ...trailing], [...vector.strides, ...trailing]);
}

export const channelAxis = (
  { data_format: format }: { readonly T: DType; readonly data_format?: string },
  rank: number,
): number => (format?.startsWith('NC') ? 1 : rank - 1);

defineLowering(['BiasAdd', 'BiasAddV1'], {
  accepts: withT('float32'),
  lower({ attrs, graph, view }, [x, bias]) {
    const rank = x.shape.length;
    return [graph.map('add', view(x), alongAxis(view(bias), channelAxis(attrs, rank), rank))];
  },
});

defineLowering(['Select', 'SelectV2'], {
  lower({ op, graph, view }, [condition, x, y]) {
    const choosesRows = op.type === 'Select' && condition.shape.length === 1;
    return [
      graph.map(
        'select',
        choosesRows ? alongAxis(view(condition), 0, x.shape.length) : view(condition),
        view(x),
        view(y),
      ),
    ];
  },
});
