// Reverse-mode differentiation. It builds ops, so it computes on a tape's tensors and extends a graph's.
import { formatShape, isCompatible, sizeOf } from '../core/shape.js';
import { internal, locate, notFound, unimplemented } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { staticShape, staticValue, zerosLike } from '../kernel/builder.js';
import { carriesGradient, IndexedSlices, passGradients, toDense, type Gradient } from '../kernel/gradient.js';
import { findGradient } from '../kernel/registry.js';
import { inferOutputs, shapeInputOf } from '../kernel/shapes.js';
import { sumGradients } from './sum.js';

export type Gradients = readonly (Gradient | null)[];

/** From the gradients of a step's outputs to those of its inputs. Null stands for zeros. */
export type Pullback = (outputGradients: Gradients, wanted: readonly boolean[]) => Gradients;

/** Something that was computed: an op, or a call that brings its own way back. */
export interface Step {
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  readonly rule: BoundOp | Pullback;
}

/** Zeros are made only for a gradient function that reads them. */
function denseGradients(gradients: Gradients, outputs: readonly Tensor[]): Tensor[] {
  const dense = new Array<Tensor>(outputs.length);
  gradients.forEach((gradient, i) => {
    let zeros: Tensor | undefined;
    if (gradient) dense[i] = toDense(gradient);
    else Object.defineProperty(dense, i, { enumerable: true, get: () => (zeros ??= zerosLike(outputs[i])) });
  });
  return dense;
}

function checkGradient(gradient: unknown, op: BoundOp, inputs: readonly Tensor[], index: number): void {
  const input = inputs[index];
  const refuse = (reason: string): never => {
    throw internal(`the gradient of input ${index} ${reason}`);
  };
  if (!(gradient instanceof Tensor || gradient instanceof IndexedSlices)) return refuse('must be a tensor or null');
  if (input.dtype === 'resource') return;
  if (gradient.dtype !== input.dtype) refuse(`must be ${input.dtype}, but is ${gradient.dtype}`);
  if (gradient instanceof IndexedSlices) return;
  const [shape, expected] = [staticShape(gradient), staticShape(input)];
  if (isCompatible(shape, expected)) return;
  // Some kernels take inputs that their shape function refuses. Gradients do not, and then the inputs are to blame.
  inferOutputs(
    op,
    inputs.map((given) => shapeInputOf(staticValue(given) ?? { dtype: given.dtype, shape: staticShape(given) })),
  );
  refuse(`must have shape ${formatShape(expected)}, not ${formatShape(shape)}`);
}

/** Gradients compute with sizes in int32. A tensor with no elements costs nothing, however far past that it is. */
function checkSizesFit(tensor: Tensor): void {
  const shape = tensor.size === 0 ? staticShape(tensor) : null;
  if (shape && sizeOf(shape.filter((size) => size > 0)) >= 2 ** 31)
    throw unimplemented(`gradients need sizes that fit int32, unlike those of ${formatShape(shape)}`);
}

function pullBackOp(op: BoundOp, { inputs, outputs }: Step, gradients: Gradients, wanted: boolean[]): Gradients {
  const { type, attrs } = op;
  const gradient = findGradient(type);
  if (!gradient) throw notFound(`op ${type} has no gradient; if none is to flow through it, use stopGradient`);
  if (gradient === passGradients) return gradients;
  try {
    inputs.forEach(checkSizesFit);
    outputs.forEach(checkSizesFit);
    const reached = gradients.map((given) => given !== null);
    const results = gradient({ type, inputs, outputs, attrs, wanted, reached }, denseGradients(gradients, outputs));
    if (!Array.isArray(results) || results.length > inputs.length)
      throw internal(`it must give an array, with one gradient or null for each of the ${inputs.length} inputs`);
    wanted.forEach(
      (isWanted, i) => isWanted && (results[i] ?? null) !== null && checkGradient(results[i], op, inputs, i),
    );
    return results as Gradients;
  } catch (error) {
    throw locate(error, `the gradient of ${type}`);
  }
}

/** The steps that depend on a source, and the tensors that do. */
function downstreamOf(sources: readonly Tensor[], steps: readonly Step[]): [Step[], Set<Tensor>] {
  const tensors = new Set(sources.filter(({ dtype }) => carriesGradient(dtype)));
  const found = steps.filter(({ inputs, outputs }) => {
    if (!inputs.some((input) => tensors.has(input))) return false;
    for (const output of outputs) if (carriesGradient(output.dtype)) tensors.add(output);
    return true;
  });
  return [found, tensors];
}

/**
 * The gradient of each source, given those of some targets; null where no target depends on it. `steps` are in the
 * order in which they ran.
 */
export function backpropagate(
  steps: readonly Step[],
  seeds: readonly (readonly [target: Tensor, gradient: Gradient])[],
  sources: readonly Tensor[],
): (Gradient | null)[] {
  const [pending, dependent] = downstreamOf(sources, steps);
  const kept = new Set(sources);
  const terms = new Map<Tensor, Gradient[]>();
  const add = (tensor: Tensor, gradient: Gradient): void => {
    if (!terms.get(tensor)?.push(gradient)) terms.set(tensor, [gradient]);
  };
  const take = (tensor: Tensor): Gradient | null => {
    if (!terms.has(tensor)) return null;
    const total = sumGradients(terms.get(tensor)!);
    if (kept.has(tensor)) terms.set(tensor, [total]);
    else terms.delete(tensor);
    return total;
  };

  for (const [target, gradient] of seeds) if (dependent.has(target)) add(target, gradient);
  for (let step = pending.pop(); step; step = pending.pop()) {
    const { inputs, outputs, rule } = step;
    const gradients = outputs.map(take);
    if (!gradients.some(Boolean)) continue;
    const wanted = inputs.map((input) => dependent.has(input));
    const results = typeof rule === 'function' ? rule(gradients, wanted) : pullBackOp(rule, step, gradients, wanted);
    inputs.forEach((input, i) => wanted[i] && results[i] && add(input, results[i]));
  }
  return sources.map(take);
}
