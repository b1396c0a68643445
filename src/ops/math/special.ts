import { mergeShapes, type PartialShape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { implementOp, type OpName } from '../../kernel/registry.js';
import { besselJ, besselY, scaledBesselI, scaledBesselK } from '../../numerics/special/bessel.js';
import { erfinv, ndtri } from '../../numerics/special/error-function.js';
import { digamma, lgamma, polygamma, zeta } from '../../numerics/special/gamma.js';
import {
  betainc,
  DOUBLE,
  gammaSampleGrad,
  igamma,
  igammac,
  igammaGradA,
  SINGLE,
} from '../../numerics/special/incomplete.js';
import { dawsn, expint, fresnel, spence } from '../../numerics/special/integrals.js';
import * as ops from '../algebra/index.js';
import { broadcastLoop, broadcastShape } from './broadcast.js';
import { loopOfRules } from './loops.js';
import { implementUnaryOps } from './unary.js';

implementUnaryOps({
  BesselI0: { float: (x) => scaledBesselI(0, x) * Math.exp(Math.abs(x)) },
  BesselI1: { float: (x) => scaledBesselI(1, x) * Math.exp(Math.abs(x)) },
  BesselI0e: { float: (x) => scaledBesselI(0, x) },
  BesselI1e: { float: (x) => scaledBesselI(1, x) },
  BesselK0: { float: (x) => scaledBesselK(0, x) * Math.exp(-x) },
  BesselK1: { float: (x) => scaledBesselK(1, x) * Math.exp(-x) },
  BesselK0e: { float: (x) => scaledBesselK(0, x) },
  BesselK1e: { float: (x) => scaledBesselK(1, x) },
  BesselJ0: { float: (x) => besselJ(0, x) },
  BesselJ1: { float: (x) => besselJ(1, x) },
  BesselY0: { float: (x) => besselY(0, x) },
  BesselY1: { float: (x) => besselY(1, x) },
  Dawsn: { float: dawsn },
  Digamma: { float: digamma },
  Erfinv: { float: erfinv },
  Expint: { float: expint },
  FresnelCos: { float: (x) => fresnel(x).re },
  FresnelSin: { float: (x) => fresnel(x).im },
  Lgamma: { float: lgamma },
  Ndtri: { float: ndtri },
  Spence: { float: spence },
});

const OF_TWO_ARGUMENTS = {
  Igamma: igamma,
  Igammac: igammac,
  IgammaGradA: igammaGradA,
  RandomGammaGrad: gammaSampleGrad,
  Polygamma: polygamma,
  Zeta: zeta,
};

for (const [op, compute] of Object.entries(OF_TWO_ARGUMENTS)) {
  implementOp(op as keyof typeof OF_TWO_ARGUMENTS, {
    shape: broadcastShape,
    kernel({ environment }, [x, y]) {
      // One element can take thousands of terms.
      const float = (a: number, b: number): number => {
        environment.checkDeadline();
        return compute(a, b, x.dtype === 'float64' ? DOUBLE : SINGLE);
      };
      return [broadcastLoop(loopOfRules({ float }, x.dtype), x, y)];
    },
  });
}

/** Each input is a scalar, or has the one shape that the others have. */
function betaincShape(inputs: readonly { shape: PartialShape }[]): PartialShape {
  const shapes = inputs.map(({ shape }) => shape).filter((shape) => shape?.length !== 0);
  return shapes.length ? shapes.reduce((a, b) => mergeShapes(a, b, 'the shapes of a, b and x')) : [];
}

implementOp('Betainc', {
  shape: ({ inputs }) => [betaincShape(inputs)],
  kernel({ attrs, environment }, inputs) {
    const result = Tensor.allocate(attrs.T, betaincShape(inputs)!);
    const [values, a, b, x] = [result, ...inputs].map(floatsOf);
    for (let i = 0; i < values.length; i++) {
      environment.checkDeadline();
      values[i] = betainc(a[i % a.length], b[i % b.length], x[i % x.length]);
    }
    return [result];
  },
});

const { add, sub, mul, div, neg, square, exp, product } = ops;

/** The gradient of a function whose derivative is `slope`, of its argument and its value. */
const sloped =
  (slope: (x: Tensor, y: Tensor) => Tensor): ops.Derivative =>
  (dy, x, y) =>
    mul(dy, slope(x, y));
/** `y / x`, or its limit where `x` is zero. */
const ratio = (y: Tensor, x: Tensor, limit: number): Tensor => ops.where(ops.equal(x, 0), limit, ops.divNoNan(y, x));
const of = (op: OpName, x: Tensor): Tensor => emit(op, [x]);
const gammaDensity = (a: Tensor, x: Tensor): Tensor => exp(sub(sub(mul(sub(a, 1), ops.log(x)), x), of('Lgamma', a)));

function betaDensity(a: Tensor, b: Tensor, x: Tensor): Tensor {
  const logBeta = sub(add(of('Lgamma', a), of('Lgamma', b)), of('Lgamma', add(a, b)));
  return exp(sub(add(emit('Xlog1py', [sub(b, 1), neg(x)]), emit('Xlogy', [sub(a, 1), x])), logBeta));
}

ops.implementDerivatives({
  BesselI0: sloped((x) => of('BesselI1', x)),
  // At zero this gives 1, as TensorFlow does, although the slope there is a half.
  BesselI1: sloped((x, y) => sub(of('BesselI0', x), ops.divNoNan(y, x))),
  BesselI0e: sloped((x, y) => sub(of('BesselI1e', x), mul(ops.sign(x), y))),
  BesselI1e: sloped((x, y) => sub(sub(of('BesselI0e', x), mul(ops.sign(x), y)), ratio(y, x, 0.5))),
  BesselK0: sloped((x) => neg(of('BesselK1', x))),
  BesselK1: sloped((x, y) => neg(add(of('BesselK0', x), div(y, x)))),
  BesselK0e: sloped((x, y) => sub(y, of('BesselK1e', x))),
  BesselK1e: sloped((x, y) => sub(sub(y, div(y, x)), of('BesselK0e', x))),
  BesselJ0: sloped((x) => neg(of('BesselJ1', x))),
  BesselJ1: sloped((x, y) => sub(of('BesselJ0', x), ratio(y, x, 0.5))),
  BesselY0: sloped((x) => neg(of('BesselY1', x))),
  BesselY1: sloped((x, y) => sub(of('BesselY0', x), div(y, x))),
  Dawsn: sloped((x, y) => sub(1, product(x, y, 2))),
  Digamma: sloped((x) => ops.cast(emit('Polygamma', [1, ops.widen(x)]), x.dtype)),
  Erfinv: sloped((_, y) => mul(exp(square(y)), Math.sqrt(Math.PI) / 2)),
  Expint: sloped((x) => div(exp(x), x)),
  FresnelCos: sloped((x) => of('Cos', mul(square(x), Math.PI / 2))),
  FresnelSin: sloped((x) => of('Sin', mul(square(x), Math.PI / 2))),
  Lgamma: sloped((x) => of('Digamma', x)),
  Ndtri: sloped((_, y) => mul(exp(mul(square(y), 0.5)), Math.sqrt(2 * Math.PI))),
  Spence: sloped((x) => ratio(ops.log(x), sub(1, x), -1)),
  Igamma: [(dz, a, x) => mul(dz, emit('IgammaGradA', [a, x])), (dz, a, x) => mul(dz, gammaDensity(a, x))],
  Igammac: [
    (dz, a, x) => product(dz, -1, emit('IgammaGradA', [a, x])),
    (dz, a, x) => product(dz, -1, gammaDensity(a, x)),
  ],
  // As in TensorFlow, orders and shape parameters count as constants in these three.
  Polygamma: [null, (dz, n, x) => mul(dz, emit('Polygamma', [add(n, 1), x]))],
  Zeta: [null, (dz, x, q) => product(dz, neg(x), emit('Zeta', [add(x, 1), q]))],
  Betainc: [null, null, (dz, a, b, x) => mul(dz, betaDensity(a, b, x))],
});
