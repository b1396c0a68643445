import { mergeShapes, type PartialShape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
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
