// Each op has a loop of its own, so that the engine compiles its arithmetic inline.
import { isBigInt, type NumberArray } from '../../core/dtype.js';
import { fastLoops } from '../../core/fast-loops.js';
import { mergeShapes } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, type AttrsOf, type OpName } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { summandsOf } from './operands.js';

export const SELU_SCALE = 1.0507009873554805;
export const SELU_SCALE_ALPHA = 1.7580993408473768;

/** Constants of the same JavaScript type as the elements. */
interface Constants {
  readonly zero: number;
  readonly six: number;
}

const constantsFor = ({ dtype }: Tensor): Constants =>
  (isBigInt(dtype) ? { zero: 0n, six: 6n } : { zero: 0, six: 6 }) as Constants;

function implementActivation<N extends OpName>(
  name: N,
  loop: (y: NumberArray, x: NumberArray, parameters: Constants & AttrsOf<N>) => void,
): void {
  implementShapeChecked(name, {
    shape: ({ inputs: [x] }) => [x.shape],
    kernel({ attrs }, [x]) {
      const mapped = fastLoops()?.mapDoubles(name, [x]);
      if (mapped) return [mapped];
      const y = Tensor.allocate(x.dtype, x.shape);
      loop(summandsOf(y), summandsOf(x), { ...constantsFor(x), ...attrs });
      return [y];
    },
  });
}

/** The second input is the activation's input `x` or its output `y`, depending on the op. */
function implementBackprop<N extends OpName>(
  name: N,
  loop: (dx: NumberArray, dy: NumberArray, saved: NumberArray, parameters: Constants & AttrsOf<N>) => void,
): void {
  implementShapeChecked(name, {
    shape: ({ inputs: [dy, saved] }) => [mergeShapes(dy.shape, saved.shape, 'the shapes of the two inputs')],
    kernel({ attrs }, [dy, saved]) {
      const mapped = fastLoops()?.mapDoubles(name, [dy, saved]);
      if (mapped) return [mapped];
      const dx = Tensor.allocate(dy.dtype, dy.shape);
      loop(summandsOf(dx), summandsOf(dy), summandsOf(saved), { ...constantsFor(dy), ...attrs });
      return [dx];
    },
  });
}

implementActivation('Relu', (y, x, { zero }) => {
  for (let i = 0; i < y.length; i++) y[i] = x[i] < zero ? zero : x[i];
});

// Multiplying by zero keeps a NaN or an infinity in the gradient visible, as in TensorFlow.
implementBackprop('ReluGrad', (dx, dy, x, { zero }) => {
  for (let i = 0; i < dx.length; i++) dx[i] = x[i] > zero ? dy[i] : dy[i] * zero;
});

implementActivation('Relu6', (y, x, { zero, six }) => {
  for (let i = 0; i < y.length; i++) y[i] = x[i] < zero ? zero : x[i] > six ? six : x[i];
});

implementBackprop('Relu6Grad', (dx, dy, x, { zero, six }) => {
  for (let i = 0; i < dx.length; i++) dx[i] = x[i] > zero && x[i] < six ? dy[i] : dy[i] * zero;
});

implementActivation('LeakyRelu', (y, x, { alpha }) => {
  for (let i = 0; i < y.length; i++) y[i] = x[i] > 0 ? x[i] : x[i] * alpha;
});

implementBackprop('LeakyReluGrad', (dx, dy, x, { alpha }) => {
  for (let i = 0; i < dx.length; i++) dx[i] = x[i] > 0 ? dy[i] : dy[i] * alpha;
});

implementActivation('Elu', (y, x) => {
  for (let i = 0; i < y.length; i++) y[i] = x[i] < 0 ? Math.expm1(x[i]) : x[i];
});

implementBackprop('EluGrad', (dx, dy, y) => {
  for (let i = 0; i < dx.length; i++) dx[i] = y[i] < 0 ? dy[i] * (y[i] + 1) : dy[i];
});

implementActivation('Selu', (y, x) => {
  for (let i = 0; i < y.length; i++) y[i] = x[i] < 0 ? SELU_SCALE_ALPHA * Math.expm1(x[i]) : SELU_SCALE * x[i];
});

implementBackprop('SeluGrad', (dx, dy, y) => {
  for (let i = 0; i < dx.length; i++) dx[i] = dy[i] * (y[i] < 0 ? y[i] + SELU_SCALE_ALPHA : SELU_SCALE);
});

implementActivation('Softplus', (y, x) => {
  for (let i = 0; i < y.length; i++) y[i] = Math.max(x[i], 0) + Math.log1p(Math.exp(-Math.abs(x[i])));
});

implementBackprop('SoftplusGrad', (dx, dy, x) => {
  for (let i = 0; i < dx.length; i++) dx[i] = dy[i] / (1 + Math.exp(-x[i]));
});

implementActivation('Softsign', (y, x) => {
  for (let i = 0; i < y.length; i++) y[i] = x[i] / (1 + Math.abs(x[i]));
});

implementBackprop('SoftsignGrad', (dx, dy, x) => {
  for (let i = 0; i < dx.length; i++) dx[i] = dy[i] / (1 + Math.abs(x[i])) ** 2;
});

/** `saved` says whether the backprop reads the input or the output, and `curvature` is its gradient by that. */
function implementActivationGradient(
  name: 'Relu' | 'Relu6' | 'LeakyRelu' | 'Elu' | 'Selu' | 'Softplus' | 'Softsign',
  saved: 'inputs' | 'outputs',
  curvature: (dz: Tensor, dy: Tensor, saved: Tensor) => Tensor = ops.zerosLike,
): void {
  const backprop = `${name}Grad` as const;
  implementGradient(name, (call, [dy]) => ops.related(backprop, [dy, call[saved][0]], call.attrs));
  implementGradient(backprop, (call, [dz]) => {
    const [dy, value] = call.inputs;
    return ops.ifWanted(
      call,
      () => ops.related(backprop, [dz, value], call.attrs)[0],
      () => curvature(dz, dy, value),
    );
  });
}

const exponentialCurvature = (dz: Tensor, dy: Tensor, y: Tensor): Tensor =>
  ops.where(ops.less(y, 0), ops.mul(dz, dy), 0);

implementActivationGradient('Relu', 'outputs');
implementActivationGradient('Relu6', 'outputs');
implementActivationGradient('LeakyRelu', 'inputs');
implementActivationGradient('Elu', 'outputs', exponentialCurvature);
implementActivationGradient('Selu', 'outputs', exponentialCurvature);
implementActivationGradient('Softplus', 'inputs', (dz, dy, x) =>
  ops.product(dz, dy, emit('Sigmoid', [x]), emit('Sigmoid', [ops.neg(x)])),
);
implementActivationGradient('Softsign', 'inputs', (dz, dy, x) =>
  ops.product(dz, dy, -2, ops.sign(x), emit('Pow', [ops.add(emit('Abs', [x]), 1), -3])),
);
