import { backpropagate } from '../autodiff/backprop.js';
import { activeRecordings, Recording, withRecordings } from '../autodiff/recording.js';
import { formatShape, isCompatible } from '../core/shape.js';
import { failedPrecondition, invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { emit, staticShape, zerosLike } from '../kernel/builder.js';
import { carriesGradient, toDense, type Gradient } from '../kernel/gradient.js';
import type { Input } from './execute.js';
import { checkOptions } from '../core/options.js';
import { tensorOf, Variable } from './variable.js';

export interface TapeOptions {
  /** Lets `gradient` be called more than once. */
  readonly persistent?: boolean;
}

export interface GradientOptions {
  /** One for each target. Where there is none, it is ones. */
  readonly outputGradients?: readonly (Input | null | undefined)[];
  /** What a source gets if no target depends on it. By default it is null. */
  readonly unconnected?: 'none' | 'zeros';
  /** Leaves the gradient of what was only gathered from as slices. */
  readonly sparse?: boolean;
}

type Source = Tensor | Variable;
type Sources = Source | readonly Source[];

function listOfSources(given: Sources, what: string): readonly Source[] {
  const list = (Array.isArray(given) ? Array.from(given) : [given]) as unknown[];
  if (list.every((item) => item instanceof Tensor || item instanceof Variable)) return list;
  throw invalidArgument(`${what} must be a tensor, a variable or an array of them`);
}

const watchedPart = (source: Source): Tensor => (source instanceof Variable ? source.handle : source);

function seedOf(target: Source, given: Input | null | undefined, index: number): Tensor {
  const value = tensorOf(target);
  if (given === null || given === undefined) return emit('OnesLike', [value]);
  try {
    const seed = tensorOf(given, value.dtype);
    const [shape, expected] = [staticShape(seed), staticShape(value)];
    if (isCompatible(shape, expected)) return seed;
    throw invalidArgument(`it has shape ${formatShape(shape)}, but its target has shape ${formatShape(expected)}`);
  } catch (error) {
    throw locate(error, `output gradient ${index}`);
  }
}

/** Records ops, to differentiate them afterwards. It watches trainable variables, and the tensors that it is given. */
export class GradientTape {
  readonly #recording = new Recording(true);
  readonly #persistent: boolean;
  #isSpent = false;

  constructor(options: TapeOptions = {}) {
    checkOptions('GradientTape', options, { persistent: 'boolean' });
    this.#persistent = options.persistent ?? false;
  }

  /** Records what is computed from these from now on. Integers, booleans and strings have no gradient. */
  watch(sources: Sources): void {
    for (const source of listOfSources(sources, 'what a tape watches')) this.#recording.watch(watchedPart(source));
  }

  /** Runs `action` and gives its result. The recording ends when it returns, so it cannot be async. */
  record<T>(action: () => T): T {
    if (typeof action !== 'function') throw invalidArgument('record takes a function');
    this.#checkUnspent();
    const outer = activeRecordings();
    const result = outer.includes(this.#recording) ? action() : withRecordings([...outer, this.#recording], action);
    if (result instanceof Promise) throw invalidArgument('a tape cannot record an async function');
    return result;
  }

  /** The gradient of the sum of `targets` with respect to each of `sources`. */
  gradient(
    targets: Sources,
    sources: Sources,
    options: GradientOptions & { unconnected: 'zeros'; sparse?: false },
  ): Tensor[];
  gradient(targets: Sources, sources: Sources, options?: GradientOptions & { sparse?: false }): (Tensor | null)[];
  gradient(targets: Sources, sources: Sources, options: GradientOptions & { unconnected: 'zeros' }): Gradient[];
  gradient(targets: Sources, sources: Sources, options?: GradientOptions): (Gradient | null)[];
  gradient(targets: Sources, sources: Sources, options: GradientOptions = {}): (Gradient | null)[] {
    checkOptions('gradient', options, { outputGradients: 'object', unconnected: 'string', sparse: 'boolean' });
    const [ys, xs] = [listOfSources(targets, 'the targets'), listOfSources(sources, 'the sources')];
    const { outputGradients = ys.map(() => null), unconnected = 'none', sparse = false } = options;
    if (unconnected !== 'none' && unconnected !== 'zeros')
      throw invalidArgument(`unconnected must be 'none' or 'zeros', not '${String(unconnected)}'`);
    if (!Array.isArray(outputGradients) || outputGradients.length !== ys.length)
      throw invalidArgument(`outputGradients must be an array with one item for each of the ${ys.length} targets`);
    this.#checkUnspent();

    // A tape that answers once has no use for a record of its own answer.
    const recordings = activeRecordings().filter((other) => this.#persistent || other !== this.#recording);
    return withRecordings(recordings, () => {
      const seeds = ys.flatMap((y, i) =>
        carriesGradient(y.dtype) ? [[watchedPart(y), seedOf(y, outputGradients[i], i)] as const] : [],
      );
      const gradients = backpropagate(this.#recording.steps, seeds, xs.map(watchedPart));
      this.#isSpent = !this.#persistent;
      if (this.#isSpent) this.#recording.clear();
      return gradients.map((gradient, i) => {
        if (gradient) return sparse ? gradient : toDense(gradient);
        return unconnected === 'zeros' ? zerosLike(tensorOf(xs[i])) : null;
      });
    });
  }

  #checkUnspent(): void {
    if (this.#isSpent) throw failedPrecondition('this tape has answered already: make it with { persistent: true }');
  }
}
