import { formatShape, isCompatible, type Shape } from '../../core/shape.js';
import { invalidArgument, locate } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { Input } from '../../eager/execute.js';
import { ops } from '../../eager/ops.js';
import { checkOptions } from '../../core/options.js';
import { isUntyped, tensorOf } from '../../eager/variable.js';
import { staticShape } from '../../kernel/builder.js';
import { Philox } from '../../numerics/random/philox.js';
import { integer, positiveInteger } from '../checks.js';
import { Scope, type BuiltLayer, type CallOptions, type Layer, type Network } from './layer.js';

export interface SequentialOptions {
  /** Of the first weights, and of dropout. By default it comes from `configure({ seed })`, or else is random. */
  readonly seed?: number;
}

function checkLayers(caller: string, layers: readonly Layer[]): void {
  if (!Array.isArray(layers)) throw invalidArgument(`${caller} takes an array of layers`);
  const stray = layers.findIndex((layer: Layer | undefined) => typeof layer?.build !== 'function');
  if (stray >= 0) throw invalidArgument(`${caller}: item ${stray} is not a layer, such as layers.flatten() gives`);
}

function chain(layers: readonly Layer[], input: Shape, scope: Scope): BuiltLayer {
  let shape = input;
  const steps = layers.map((layer) => {
    const own = scope.child(layer.kind);
    try {
      const step = layer.build(shape, own);
      shape = step.shape;
      return step;
    } catch (error) {
      throw locate(error, `layer '${own.path}'`);
    }
  });
  return { shape, apply: (x, options) => steps.reduce((y, step) => step.apply(y, options), x) };
}

/** Adds the output of `layers` to their input. */
export function residual(layers: readonly Layer[]): Layer {
  checkLayers('residual', layers);
  return {
    kind: 'residual',
    build(shape, scope) {
      const branch = chain(layers, shape, scope);
      if (!isCompatible(shape, branch.shape))
        throw invalidArgument(`its layers turn ${formatShape(shape)} into ${formatShape(branch.shape)}`);
      return { shape, apply: (x, options) => ops.addV2(x, branch.apply(x, options)) };
    },
  };
}

const drawSeed = (): number => Number(ops.randomUniformInt([], 0n, 2n ** 53n).toJS());

/** A network of layers, one after another. `inputShape` is that of one example, with -1 where it varies. */
export function sequential(inputShape: Shape, layers: readonly Layer[], options: SequentialOptions = {}): Network {
  checkOptions('sequential', options, { seed: 'number' });
  if (!Array.isArray(inputShape)) throw invalidArgument("sequential takes an example's shape, and then its layers");
  const input = inputShape.map((size) => (size === -1 ? -1 : positiveInteger(size, 'sequential: each dimension')));
  checkLayers('sequential', layers);
  const scope = new Scope(new Philox(BigInt(integer(options.seed ?? drawSeed(), 'sequential: seed')), 0n));
  const built = chain(layers, input, scope);
  const inputDType = layers[0]?.inputDType;

  function network(given: Input, callOptions: CallOptions = {}): Tensor {
    checkOptions('a network', callOptions, { training: 'boolean', mask: 'object' });
    const x = tensorOf(given, isUntyped(given) ? inputDType : undefined);
    if (!isCompatible([-1, ...input], staticShape(x))) {
      const shapes = `${formatShape([-1, ...input])}, not ${formatShape(staticShape(x))}`;
      throw invalidArgument(`the network takes a batch of shape ${shapes}`);
    }
    return built.apply(x, callOptions);
  }

  function build(shape: Shape, outer: Scope): BuiltLayer {
    if (!isCompatible(input, shape)) throw invalidArgument(`it takes ${formatShape(input)}, not ${formatShape(shape)}`);
    for (const variable of scope.variables) outer.variables.add(variable);
    return built;
  }

  return Object.assign(network, {
    kind: 'sequential',
    inputDType,
    inputShape: Object.freeze(input),
    outputShape: Object.freeze([...built.shape]),
    variables: Object.freeze([...scope.variables]),
    build,
  });
}
