import { isComplex, isFloat } from '../core/dtype.js';
import { isCompatible } from '../core/shape.js';
import { invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { emit, shapeVector, staticShape, zerosLike } from '../kernel/builder.js';
import { toDense } from '../kernel/gradient.js';
import { backpropagate } from './backprop.js';
import { activeRecordings, Recording, withRecordings } from './recording.js';
import type { Callee } from './trace.js';

/** A seed of another shape is broadcast, as the ops of most gradients would do with it. */
function seedFor(result: Tensor, seed: Tensor, index: number): Tensor {
  if (!isFloat(result.dtype) && !isComplex(result.dtype)) return seed;
  if (seed.dtype !== result.dtype)
    throw invalidArgument(`result ${index} is ${result.dtype}, but its gradient is ${seed.dtype}`);
  return isCompatible(staticShape(seed), staticShape(result)) ? seed : emit('BroadcastTo', [seed, shapeVector(result)]);
}

/** The gradient of each argument of a call, given that of each result. Where there is none it is zeros. */
export function gradientOf(callee: Callee, args: readonly Tensor[], seeds: readonly Tensor[]): Tensor[] {
  const recording = new Recording();
  // One tensor may be several of the arguments.
  const sources = args.map((arg) => emit('Identity', [arg]));
  for (const source of sources) recording.watch(source);
  const results = withRecordings([...activeRecordings(), recording], () => callee(sources));
  if (results.length !== seeds.length)
    throw invalidArgument(`the function has ${results.length} results, but there are ${seeds.length} gradients`);
  return backpropagate(
    recording.steps,
    results.map((result, i) => [result, seedFor(result, seeds[i], i)]),
    sources,
  ).map((gradient, i) => (gradient ? toDense(gradient) : zerosLike(args[i])));
}
