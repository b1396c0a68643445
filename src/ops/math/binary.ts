import { fastLoops } from '../../core/fast-loops.js';
import { formatShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Complex } from '../../core/tensor.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { conj, div, isZero, mul, neg, ONE, scale, sub } from '../../numerics/complex.js';
import { applyBinary, broadcastLoop, broadcastShape } from './broadcast.js';
import { loopOfRules } from './loops.js';
import { BINARY_RULES, type Binary, type BinaryOp, type BinaryRules } from './scalar-functions.js';

for (const op of Object.keys(BINARY_RULES) as BinaryOp[]) {
  implementOp(op, { shape: broadcastShape, kernel: (_, [x, y]) => [applyBinary(op, x, y)] });
}

/** A gradient of zero stays zero, even where the derivative is infinite. `complex` is given the conjugate of y. */
const keepingZero = (real: Binary<number>, complex: Binary<Complex>): BinaryRules => ({
  float: (y, dy) => (dy === 0 ? 0 : real(y, dy)),
  complex: (y, dy) => (isZero(dy) ? dy : complex(conj(y), dy)),
});

const reciprocalGradient = keepingZero(
  (y, dy) => -dy * y * y,
  (y, dy) => neg(mul(dy, mul(y, y))),
);

/** Gradients of unary ops, from the op's output and the gradient of that output. */
const GRADIENT_RULES = {
  TanhGrad: { float: (y, dy) => dy * (1 - y * y), complex: (y, dy) => mul(dy, sub(ONE, mul(y, y))) },
  SigmoidGrad: { float: (y, dy) => dy * y * (1 - y), complex: (y, dy) => mul(mul(dy, y), sub(ONE, y)) },
  SqrtGrad: keepingZero(
    (y, dy) => (0.5 * dy) / y,
    (y, dy) => div(scale(dy, 0.5), y),
  ),
  RsqrtGrad: keepingZero(
    (y, dy) => -0.5 * (dy * y) * (y * y),
    (y, dy) => scale(mul(dy, mul(y, mul(y, y))), -0.5),
  ),
  ReciprocalGrad: reciprocalGradient,
  InvGrad: reciprocalGradient,
} satisfies Record<string, BinaryRules>;

for (const [op, rules] of Object.entries(GRADIENT_RULES)) {
  implementOp(op as keyof typeof GRADIENT_RULES, {
    shape: unchangedShapes,
    kernel(_, [y, dy]) {
      if (y.size !== dy.size) {
        throw invalidArgument(`y ${formatShape(y.shape)} and dy ${formatShape(dy.shape)} must have the same size`);
      }
      const paired = dy.reshaped(y.shape);
      return [fastLoops()?.mapDoubles(op, [y, paired]) ?? broadcastLoop(loopOfRules(rules, y.dtype), y, paired)];
    },
  });
}
