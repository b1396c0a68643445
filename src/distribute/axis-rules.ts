// Which axes of an op's inputs can be split, with each device computing its own part of the output.
import { broadcastShapes, normalizeAxis, range, type Shape } from '../core/shape.js';
import type { Tensor } from '../core/tensor.js';
import { listOf } from '../core/values.js';
import type { BoundOp } from '../kernel/bound-op.js';

/** For each axis of each input, the axis of the op's one output that it becomes; undefined where it must be whole. */
export type AxisMap = readonly (readonly (number | undefined)[])[];

/** `whole` gathers an input. Undefined leaves the op to run on whole values. */
type Rule = (op: BoundOp, shapes: readonly Shape[], whole: (index: number) => Tensor) => AxisMap | undefined;

const ELEMENT_WISE = `Abs Acos Acosh Add AddV2 Angle Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Cast Ceil
  Complex ComplexAbs Conj Cos Cosh Digamma Div DivNoNan Elu Equal Erf Erfc Exp Expm1 Floor FloorDiv FloorMod Greater
  GreaterEqual Identity Imag Inv Invert IsFinite IsInf IsNan LeakyRelu LeftShift Less LessEqual Lgamma Log Log1p LogicalAnd
  LogicalNot LogicalOr Maximum Minimum Mod Mul MulNoNan Neg NotEqual OnesLike Pow Real RealDiv Reciprocal Relu Relu6
  RightShift Rint Round Rsqrt SelectV2 Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square SquaredDifference
  StopGradient Sub Tan Tanh TruncateDiv TruncateMod Xdivy Xlog1py Xlogy ZerosLike`;

/** Pieces of shapes that do not broadcast may do so, which is why the whole shapes are checked here. */
function broadcastAxes(shapes: readonly Shape[]): number[][] {
  const rank = shapes.reduce((a, b) => broadcastShapes(a, b)).length;
  return shapes.map((shape) => range(shape.length, rank - shape.length));
}

const elementWise: Rule = (op, shapes) =>
  op.attrs.incompatible_shape_error === false ? undefined : broadcastAxes(shapes);

const reduction: Rule = (op, [shape, axesShape], whole) => {
  const reduced = listOf(whole(1)).map((axis) => normalizeAxis(axis, shape.length));
  const kept = range(shape.length).filter((axis) => op.attrs.keep_dims || !reduced.includes(axis));
  return [
    shape.map((_, axis) => (reduced.includes(axis) ? undefined : kept.indexOf(axis))),
    axesShape.map(() => undefined),
  ];
};

const matMul: Rule = ({ attrs }, shapes) => {
  if (shapes.some((shape) => shape.length < 2)) return undefined;
  const [a, b] = broadcastAxes(shapes.map((shape) => shape.slice(0, -2)));
  const rows = Math.max(a.length, b.length);
  return [
    [...a, ...((attrs.transpose_a ?? attrs.adj_x) ? [undefined, rows] : [rows, undefined])],
    [...b, ...((attrs.transpose_b ?? attrs.adj_y) ? [rows + 1, undefined] : [undefined, rows + 1])],
  ];
};

const alongLastAxis: Rule = (_, [shape]) => [shape.map((_, axis) => (axis < shape.length - 1 ? axis : undefined))];

const RULES = new Map(
  (
    [
      [ELEMENT_WISE, elementWise],
      ['All Any ArgMax ArgMin EuclideanNorm Max Mean Min Prod Sum', reduction],
      ['BatchMatMulV2 BatchMatMulV3 MatMul', matMul],
      ['LogSoftmax Softmax', alongLastAxis],
    ] as const
  ).flatMap(([names, rule]) => names.split(/\s+/).map((name) => [name, rule] as const)),
);

export const axisMapOf: Rule = (op, shapes, whole) => RULES.get(op.type)?.(op, shapes, whole);
