import { formatShape, sizeOf, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { vector } from '../../core/values.js';
import { ops } from '../../eager/ops.js';
import { checkOptions } from '../../core/options.js';
import { fraction, positiveInteger } from '../checks.js';
import { currentReplica } from '../replicas.js';
import { activationOf, activationType, type Activation } from './activations.js';
import { widthOf, type Layer, type Scope } from './layer.js';

export interface DenseOptions {
  readonly activation?: Activation;
  /** By default there is a bias. */
  readonly useBias?: boolean;
}

/**
 * Multiplies the last axis by a new kernel.
 * @internal
 */
export function projection(scope: Scope, shape: Shape, units: number, useBias = true): (x: Tensor) => Tensor {
  const kernel = scope.kernel([widthOf(shape), units]);
  const bias = useBias ? scope.filled('bias', units, 0) : undefined;
  return (x) => {
    const product = shape.length === 1 ? ops.matMul(x, kernel) : ops.batchMatMulV2(x, kernel);
    return bias ? ops.biasAdd(product, bias) : product;
  };
}

/** A fully connected layer over the last axis. */
export function dense(units: number, options: DenseOptions = {}): Layer {
  checkOptions('dense', options, { activation: activationType(options), useBias: 'boolean' });
  positiveInteger(units, 'dense: units');
  const activate = activationOf(options.activation);
  return {
    kind: 'dense',
    build(shape, scope) {
      const project = projection(scope, shape, units, options.useBias);
      return { shape: [...shape.slice(0, -1), units], apply: (x) => activate(project(x)) };
    },
  };
}

function reshaping(kind: string, target: (size: number) => Shape): Layer {
  return {
    kind,
    build(input) {
      if (input.includes(-1)) throw invalidArgument(`each example needs a known shape, but is ${formatShape(input)}`);
      const shape = target(sizeOf(input));
      if (sizeOf(shape) !== sizeOf(input))
        throw invalidArgument(`${formatShape(input)} does not fill ${formatShape(shape)}`);
      return { shape, apply: (x) => ops.reshape(x, [-1, ...shape]) };
    },
  };
}

/** Makes each example a vector. */
export const flatten = (): Layer => reshaping('flatten', (size) => [size]);

/** Gives each example another shape. */
export function reshape(shape: Shape): Layer {
  if (!Array.isArray(shape)) throw invalidArgument('reshape takes an array of dimensions');
  const target = shape.map((size) => positiveInteger(size, 'reshape: each dimension'));
  return reshaping('reshape', () => target);
}

/** Turns integers below `count` into learnt vectors. Its gradient is sparse. */
export function embedding(count: number, width: number): Layer {
  positiveInteger(count, 'embedding: count');
  positiveInteger(width, 'embedding: width');
  return {
    kind: 'embedding',
    inputDType: 'int32',
    build(shape, scope) {
      const table = scope.uniform('embeddings', [count, width], 0.05);
      return { shape: [...shape, width], apply: (ids) => ops.resourceGather(table.handle, ids, { dtype: 'float32' }) };
    },
  };
}

/** In training, zeroes the share `rate` of the values and scales up the rest. */
export function dropout(rate: number): Layer {
  fraction(rate, 'dropout: rate');
  return {
    kind: 'dropout',
    build(shape, scope) {
      // The seed and a count of calls. As they are a variable, a checkpoint resumes the same stream.
      const state = scope.variable('state', vector('int32', [scope.random.word(), 0]), false);
      const apply = (x: Tensor): Tensor => {
        // Ranks have the same state, so that one checkpoint serves all, but must not drop the same values.
        const rank = currentReplica()?.group.rank;
        const seed = rank ? ops.addV2(state, vector('int32', [rank, 0])) : state;
        const noise = ops.statelessRandomUniform(ops.shape(x), seed, { dtype: 'float32' });
        ops.assignAddVariableOp(state.handle, vector('int32', [0, 1]));
        return ops.selectV2(ops.greaterEqual(noise, rate), ops.mul(x, 1 / (1 - rate)), 0);
      };
      return { shape, apply: (x, { training }) => (training && rate ? apply(x) : x) };
    },
  };
}
