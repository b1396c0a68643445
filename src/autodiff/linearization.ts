// A function in two halves: the forward one keeps what the backward one will need.
import { unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { attempt } from '../graph/constants.js';
import { IndexedSlices, type Gradient } from '../kernel/gradient.js';
import { backpropagate, type Gradients } from './backprop.js';
import { Recording } from './recording.js';
import { outputOf, typeOf, type Known } from './symbolic.js';
import { Trace, type Callee, type Substitutes, type TracedStep } from './trace.js';

const partsOf = (gradient: Gradient | null): Tensor[] =>
  gradient instanceof IndexedSlices
    ? [gradient.values, gradient.indices, gradient.denseShape]
    : gradient
      ? [gradient]
      : [];

function gradientTypeOf(tensor: Tensor): Known {
  const { dtype, shape, handleData } = typeOf(tensor);
  if (dtype !== 'resource') return { dtype, shape };
  if (!handleData) throw unimplemented('a function gives a variable of unknown dtype, which has no gradient');
  return handleData[0];
}

/** The backward half for some of a function's results. */
export interface Backward {
  /** For each parameter, what stands for its gradient while this is traced; null where it has none. */
  readonly gradients: Gradients;
  /** From the gradients of those results to the tensors that make up the parameters' gradients. */
  readonly trace: Trace;
}

/** The gradients that the flat results of `backward` stand for. */
export function assemble({ gradients }: Backward, parts: readonly Tensor[]): Gradients {
  let next = 0;
  return gradients.map((gradient) =>
    gradient instanceof IndexedSlices
      ? new IndexedSlices(parts[next++], parts[next++], parts[next++])
      : gradient && parts[next++],
  );
}

export class Linearization {
  readonly forward: Trace;
  readonly #recording = new Recording();
  readonly #tracked: readonly boolean[];
  readonly #backwards = new Map<string, Backward>();
  #saved: Tensor[] | undefined;
  #producers: Map<Tensor, TracedStep> | undefined;

  /** `tracked` says which parameters may be asked about. */
  constructor(callee: Callee, parameters: readonly Known[], tracked: readonly boolean[]) {
    this.#tracked = tracked;
    this.forward = new Trace(parameters);
    this.forward.parameters.forEach((parameter, i) => tracked[i] && this.#recording.watch(parameter));
    this.forward.run(callee, [this.#recording]);
  }

  tracks(tensor: Tensor): boolean {
    return this.#recording.tracks(tensor);
  }

  /**
   * The tensors of the forward half, parameters included, that the backward half reads when every result has a
   * gradient, and those that cannot be computed twice. Whatever else it may need follows from these and the parameters.
   */
  get saved(): readonly Tensor[] {
    if (this.#saved) return this.#saved;
    const targets = this.forward.results.filter((result) => result.dtype !== 'resource' && this.tracks(result));
    // An op without a gradient is an error only once a gradient reaches it.
    const readBy = (some: Tensor[]): Tensor[] | undefined =>
      attempt(() => [...this.backward(some, this.#tracked).trace.captures.keys()]);
    const read = readBy(targets) ?? targets.flatMap((target) => readBy([target]) ?? []);
    const unrepeatable = this.forward.steps.flatMap(({ isStateful, outputs }) => (isStateful ? outputs : []));
    const all = [...read, ...unrepeatable.filter(({ dtype }) => dtype !== 'variant')];
    return (this.#saved = [...new Set(all)].filter((tensor) => outputOf(tensor)));
  }

  /** Those of `saved` that the caller does not have. */
  get intermediates(): Tensor[] {
    const { parameters, results } = this.forward;
    const known = new Set([...parameters, ...results]);
    return this.saved.filter((tensor) => !known.has(tensor));
  }

  /** Builds the forward half on `args`, and gives what stands for `tensors` there. */
  compute(args: readonly Tensor[], tensors: readonly Tensor[]): Tensor[] {
    const substitutes: Substitutes = new Map();
    this.forward.replay(args, substitutes);
    return tensors.map((tensor) => substitutes.get(tensor) ?? tensor);
  }

  /** From the gradients of `targets`, which are tensors of the forward half, to those of the `wanted` parameters. */
  backward(targets: readonly Tensor[], wanted: readonly boolean[]): Backward {
    const key = `${targets.map((target) => outputOf(target)?.name ?? target.dtype).join()};${wanted.map(Number).join('')}`;
    let backward = this.#backwards.get(key);
    if (!backward) {
      const { parameters } = this.forward;
      let gradients: Gradients = [];
      const trace = new Trace(targets.map(gradientTypeOf), { lender: this.forward }).run((seeds) => {
        const sources = parameters.filter((_, i) => wanted[i]);
        const found = backpropagate(
          this.#recording.steps,
          targets.map((target, i) => [target, seeds[i]]),
          sources,
        );
        gradients = parameters.map((_, i) => (wanted[i] ? found.shift()! : null));
        return gradients.flatMap(partsOf);
      });
      this.#backwards.set(key, (backward = { gradients, trace }));
    }
    return backward;
  }

  /** Builds a backward half. `values` has the parameters and what was saved; the rest is computed again. */
  pullBack({ trace }: Backward, seeds: readonly Tensor[], values: Substitutes): Tensor[] {
    for (const tensor of trace.captures.keys()) this.#recover(tensor, values);
    return trace.replay(seeds, values);
  }

  #recover(tensor: Tensor, values: Substitutes): Tensor {
    if (values.has(tensor) || !outputOf(tensor)) return values.get(tensor) ?? tensor;
    this.#producers ??= new Map(this.forward.steps.flatMap((step) => step.outputs.map((output) => [output, step])));
    const step = this.#producers.get(tensor);
    if (!step || step.isStateful) throw unimplemented('this gradient needs a list that was not kept for it');
    const outputs = step.rebuild(step.inputs.map((input) => this.#recover(input, values)));
    step.outputs.forEach((output, i) => values.has(output) || values.set(output, outputs[i]));
    return values.get(tensor)!;
  }
}

export const substitutesOf = (tensors: readonly Tensor[], values: readonly Tensor[]): Substitutes =>
  new Map(tensors.map((tensor, i) => [tensor, values[i]]));
