// The gradients of the ops in binary.ts.
import { isComplex } from '../../core/dtype.js';
import type { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient, type OpName } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';

const { add, sub, mul, div, divNoNan, neg, square, conj, product, where } = ops;

const same: ops.Derivative = (dz) => dz;
const isNonzero = (x: Tensor): Tensor => emit('NotEqual', [x, 0]);
const unlessZero = (x: Tensor): Tensor => where(isNonzero(x), 1, x);

/** Where a real base is not positive, the exponent gets no gradient. */
function safeLog(x: Tensor): Tensor {
  return ops.log(where(isComplex(x.dtype) ? isNonzero(x) : ops.greater(x, 0), x, 1));
}

const quotient: ops.Derivative[] = [(dz, _, y) => div(dz, y), (dz, x, y) => mul(dz, div(div(neg(x), y), y))];
const truncatedRemainder: ops.Derivative[] = [same, (dz, x, y, z) => mul(dz, emit('Round', [div(sub(z, x), y)]))];

ops.implementAnalyticDerivatives({
  Add: [same, same],
  AddV2: [same, same],
  Sub: [same, neg],
  Mul: [(dz, _, y) => mul(dz, y), (dz, x) => mul(dz, x)],
  Div: quotient,
  RealDiv: quotient,
  DivNoNan: [(dz, _, y) => divNoNan(dz, y), (dz, x, y) => mul(dz, divNoNan(divNoNan(neg(x), y), y))],
  MulNoNan: [(dz, _, y) => emit('MulNoNan', [dz, y]), (dz, x) => emit('MulNoNan', [x, dz])],
  Pow: [(dz, x, y) => product(dz, y, emit('Pow', [x, sub(y, 1)])), (dz, x, _, z) => product(dz, z, safeLog(x))],
  Xdivy: [
    (dz, x, y) => mul(dz, emit('Xdivy', [unlessZero(x), y])),
    (dz, x, y) => mul(dz, emit('Xdivy', [neg(x), square(y)])),
  ],
  Xlogy: [(dz, x, y) => mul(dz, emit('Xlogy', [unlessZero(x), y])), (dz, x, y) => mul(dz, emit('Xdivy', [x, y]))],
  Xlog1py: [
    (dz, x, y) => mul(dz, emit('Xlog1py', [unlessZero(x), y])),
    (dz, x, y) => mul(dz, emit('Xdivy', [x, add(y, 1)])),
  ],
});

/** A tie goes to the first operand. */
const choice = (firstWins: OpName): ops.Derivative[] => [
  (dz, x, y) => where(emit(firstWins, [x, y]), dz, 0),
  (dz, x, y) => where(emit(firstWins, [x, y]), 0, dz),
];

ops.implementDerivatives({
  Maximum: choice('GreaterEqual'),
  Minimum: choice('LessEqual'),
  SquaredDifference: [(dz, x, y) => product(dz, 2, sub(x, y)), (dz, x, y) => product(dz, -2, sub(x, y))],
  FloorMod: [same, (dz, x, y) => neg(mul(dz, emit('FloorDiv', [x, y])))],
  Mod: truncatedRemainder,
  TruncateMod: truncatedRemainder,
  Atan2: [
    (dz, y, x) => mul(x, div(dz, add(square(x), square(y)))),
    (dz, y, x) => mul(neg(y), div(dz, add(square(x), square(y)))),
  ],
  NextAfter: [same, ops.zerosLike],
});

implementGradient(['FloorDiv', 'TruncateDiv'], noGradient);

/** For ops that pair the elements of `y` and `dy` in order, whatever their shapes, and so never broadcast. */
function implementPairedDerivatives(
  table: Partial<Record<OpName, ops.Derivative[]>>,
  view = (x: Tensor): Tensor => x,
): void {
  for (const [op, derivatives] of Object.entries(table)) {
    implementGradient(op as OpName, ({ inputs, outputs: [z], wanted }, [dz]) => {
      const operands = [inputs[0], ops.reshapeLike(inputs[1], inputs[0]), z].map(view);
      return derivatives.map((derive, i) => (wanted[i] ? ops.reshapeLike(derive(dz, ...operands), inputs[i]) : null));
    });
  }
}

implementPairedDerivatives(
  {
    TanhGrad: [(dz, y, dy) => product(dz, -2, dy, y), (dz, y) => emit('TanhGrad', [y, dz])],
    SigmoidGrad: [(dz, y, dy) => product(dz, dy, sub(1, mul(y, 2))), (dz, y) => emit('SigmoidGrad', [y, dz])],
  },
  conj,
);

/** For a kernel that multiplies `dy` by a function of the conjugate of `y`. `slope` is the result's derivative by that. */
const conjugating = (op: OpName, slope: (y: Tensor, dy: Tensor, z: Tensor) => Tensor): ops.Derivative[] => [
  (dz, y, dy, z) => mul(conj(dz), slope(conj(y), dy, z)),
  (dz, y) => emit(op, [conj(y), dz]),
];

const reciprocalGrad = conjugating('ReciprocalGrad', (y, dy) => product(dy, -2, y));

implementPairedDerivatives({
  ReciprocalGrad: reciprocalGrad,
  InvGrad: reciprocalGrad,
  SqrtGrad: [(dz, y, _, z) => neg(mul(conj(div(dz, y)), z)), (dz, y) => mul(div(dz, y), 0.5)],
  RsqrtGrad: conjugating('RsqrtGrad', (y, dy) => product(dy, -1.5, square(y))),
});
