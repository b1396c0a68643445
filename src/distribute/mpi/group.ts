import { outsideTrace } from '../../autodiff/current-trace.js';
import { isComplex, isFloat, isInteger, kindOf, type DType } from '../../core/dtype.js';
import { formatSpec, isCompatible, type TensorSpec } from '../../core/shape.js';
import { invalidArgument, messageOf, StatusError, type StatusCode } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { decodeText, encodeText } from '../../core/text.js';
import { numbersOf, scalar } from '../../core/values.js';
import type { Input } from '../../eager/execute.js';
import { checkOptions } from '../../core/options.js';
import { tensorOf, type Variable } from '../../eager/variable.js';
import type { Channel, Description } from './channel.js';
import { broadcast, broadcastStrings, fusedSum, reduce, REDUCTIONS, type Reduction } from './collectives.js';
import { asOp } from './exchange-op.js';

export type { Reduction };

/** Stands for a number of examples that a step could not tell. */
const UNCOUNTED = -1;

const described = (spec: TensorSpec, what: string): string => `${what} of dtype and shape ${formatSpec(spec)}`;

function checkReduction(reduction: string, dtype: DType): asserts reduction is Reduction {
  if (!Object.hasOwn(REDUCTIONS, reduction))
    throw invalidArgument(`allReduce has no '${reduction}'; it has ${Object.keys(REDUCTIONS).join(', ')}`);
  const isOrdering = reduction === 'min' || reduction === 'max';
  const fits = isInteger(dtype) ? reduction !== 'mean' : isOrdering ? dtype === 'bool' : isComplex(dtype);
  if (!fits && !isFloat(dtype)) throw invalidArgument(`allReduce cannot take the ${reduction} of ${dtype} values`);
}

/** The processes of a parallel job. All must make the same calls in the same order, and each call waits for them. */
export class Group implements Disposable {
  /** This process's number, from 0. */
  readonly rank: number;
  /** The number of processes. */
  readonly size: number;
  /**
   * This rank's shares of the batches that loops over `batches` are at, with the latest last.
   * @internal
   */
  readonly shares: { readonly examples: number }[] = [];
  readonly #channel: Channel | undefined;
  #isClosed = false;
  #lastStep: { listed: string; specs: TensorSpec[]; description: Description } | undefined;

  /**
   * A process that is alone has no channel.
   * @internal
   */
  constructor(channel: Channel | undefined) {
    this.#channel = channel;
    this.rank = channel?.mpi.rank ?? 0;
    this.size = channel?.mpi.size ?? 1;
    channel?.acquire();
  }

  /** Combines the ranks' tensors element by element, and gives each rank the result. */
  allReduce<D extends DType = DType>(x: Input<D>, reduction: Reduction = 'sum'): Tensor<D> {
    return this.#reduce([tensorOf(x)], String(reduction))[0] as Tensor<D>;
  }

  /** The tensor of rank `root`, by default 0. The others pass one of the same dtype and shape. */
  broadcast<D extends DType = DType>(x: Input<D>, options: { readonly root?: number } = {}): Tensor<D> {
    checkOptions('broadcast', options, { root: 'number' });
    return this.#broadcast([tensorOf(x)], String(options.root ?? 0))[0] as Tensor<D>;
  }

  /** Leaves the group. A rank that makes another call then gets `ABORTED`. */
  close(): void {
    if (!this.#isClosed) this.#channel?.release();
    this.#isClosed = true;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /**
   * Fails on every rank unless all pass the same description. Gives the ranks' weights.
   * @internal
   */
  agree(description: Description, weight = 1): number[] {
    if (this.#isClosed) throw new StatusError('CANCELLED', `${description[0]}: the group is closed`);
    return this.#channel?.agree(description, weight) ?? [weight];
  }

  /**
   * The means over the ranks of float tensors, by their names, through one buffer. A rank counts by its `examples`, an
   * int32, or else by its share of the batch.
   * @internal
   */
  average(
    tensors: readonly Tensor[],
    names: readonly string[],
    examples: Tensor = scalar('int32', UNCOUNTED),
  ): Tensor[] {
    return this.#average([examples, ...tensors], JSON.stringify(names)).slice(1);
  }

  /** @internal */
  agreeOn(description: Description, variables: readonly Variable[]): void {
    this.agree([...description, ...variables.map((variable, i) => described(variable, `variable ${i}`))]);
  }

  /**
   * Gives variables the values that they have on rank 0, now, even while a function is traced.
   * @internal
   */
  copyFirst(description: Description, variables: readonly Variable[]): void {
    this.agreeOn(description, variables);
    const mpi = this.#channel?.mpi;
    if (!mpi) return;
    outsideTrace(() => {
      for (const variable of variables) {
        const value = broadcast(mpi, variable.read(), 0);
        if (this.rank) variable.assign(value);
      }
    });
  }

  /**
   * Runs `action` on rank 0 alone. Every rank gets its result, which must be JSON, or its error.
   * @internal
   */
  onFirst<T>(description: Description, action: () => T): T {
    this.agree(description);
    if (!this.#channel) return action();
    let outcome: { result?: T; code?: StatusCode; message?: string } = {};
    try {
      if (!this.rank) outcome = { result: action() };
    } catch (error) {
      outcome = { code: error instanceof StatusError ? error.code : 'INTERNAL', message: messageOf(error) };
    }
    // The others sleep in this wait, as they would not in a broadcast.
    this.agree(description);
    const [json] = broadcastStrings(this.#channel.mpi, [encodeText(JSON.stringify(outcome))], 0);
    const { result, code, message } = JSON.parse(decodeText(json)) as typeof outcome;
    if (code) throw new StatusError(code, `on rank 0: ${message}`);
    return result as T;
  }

  /** A step is mostly like the last, and to describe it again would take as long as to sum small gradients. */
  #describeStep(tensors: readonly Tensor[], listed: string): Description {
    const last = this.#lastStep;
    const isSame = ({ dtype, shape }: TensorSpec, i: number): boolean =>
      dtype === tensors[i].dtype && isCompatible(shape, tensors[i].shape);
    if (last?.listed === listed && last.specs.every(isSame)) return last.description;
    const names = JSON.parse(listed) as string[];
    const description = ["an optimizer's step", ...tensors.map((x, i) => described(x, names[i]))] as const;
    this.#lastStep = { listed, specs: tensors.map(({ dtype, shape }) => ({ dtype, shape })), description };
    return description;
  }

  // Arguments are checked once the ranks agree on them, so that all fail alike.
  readonly #reduce = asOp(([x], reduction) => {
    this.agree([`allReduce '${reduction}'`, described(x, 'a tensor')]);
    checkReduction(reduction, x.dtype);
    return [this.#channel ? reduce(this.#channel.mpi, x, reduction) : x];
  });

  readonly #broadcast = asOp(([x], root) => {
    this.agree([`broadcast from rank ${root}`, described(x, 'a tensor')]);
    if (!/^\d+$/.test(root) || Number(root) >= this.size)
      throw invalidArgument(`broadcast: root must be a rank from 0 to ${this.size - 1}, but is ${root}`);
    if (kindOf(x.dtype) === 'opaque') throw invalidArgument(`broadcast cannot send a ${x.dtype}`);
    return [this.#channel ? broadcast(this.#channel.mpi, x, Number(root)) : x];
  });

  readonly #average = asOp(([examples, ...tensors], listed) => {
    const [count] = numbersOf(examples);
    const weight = count === UNCOUNTED ? (this.shares.at(-1)?.examples ?? 1) : count;
    const weights = this.agree(this.#describeStep(tensors, listed), weight);
    const total = weights.reduce((a, b) => a + b);
    return [examples, ...fusedSum(this.#channel!.mpi, tensors, total ? weight / total : 1 / this.size)];
  });
}
