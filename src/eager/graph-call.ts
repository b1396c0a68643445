// Calls that run as whole graphs, and that tapes and traces can still see through.
import type { Gradients, Pullback } from '../autodiff/backprop.js';
import { assemble, Linearization, substitutesOf, type Backward } from '../autodiff/linearization.js';
import { activeRecordings, recorderOf, withRecordings } from '../autodiff/recording.js';
import { keyOf, typeOf } from '../autodiff/symbolic.js';
import { currentTrace } from '../autodiff/current-trace.js';
import { Trace, type Callee } from '../autodiff/trace.js';
import { RecentlyUsed } from '../core/recently-used.js';
import { StatusError } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { GraphFunction } from '../graph/to-function.js';
import { toDense } from '../kernel/gradient.js';

/** Runs one function, compiled. */
export type Run<Options> = (args: readonly Tensor[], options?: Options) => Tensor[];
export type Compile<Options> = (definition: GraphFunction) => Run<Options>;

/** Each set of argument shapes has halves of its own. The least recently used are dropped. */
const MAX_CACHED = 16;

/** Whether a tape or a trace may want to know of a call. */
export const isObserved = (): boolean => activeRecordings().length > 0 || currentTrace() !== undefined;

/** `callee` for arguments like `examples`, as a graph that is compiled when it first runs. */
function graphOf<Options>(callee: Callee, examples: readonly Tensor[], compile: Compile<Options>): Run<Options> {
  const call = new GraphCall(callee, compile);
  const types = examples.map(typeOf);
  let run: Run<Options> | undefined;
  return (args, options) =>
    call.call(args, options, () => (run ??= compile(new Trace(types).run(callee).toFunction('graph')))(args, options));
}

/** The forward and backward graphs of a function, for one set of argument shapes. */
class Halves<Options> {
  readonly resultCount: number;
  readonly forward: Run<Options>;
  /** The results, and then what is saved for the way back. */
  readonly #outputs: readonly Tensor[];
  readonly #backwards = new Map<Backward, Run<Options>>();

  constructor(
    private readonly half: Linearization,
    private readonly compile: Compile<Options>,
  ) {
    const { parameters, results } = half.forward;
    this.resultCount = results.length;
    this.#outputs = [...results, ...half.intermediates];
    this.forward = graphOf((args) => half.compute(args, this.#outputs), parameters, compile);
  }

  /** `values` are the arguments and the outputs of one run of `forward`. */
  pullBack(values: readonly Tensor[], gradients: Gradients, wanted: readonly boolean[]): Gradients {
    const { half } = this;
    const backward = half.backward(
      this.#outputs.filter((_, i) => gradients[i]),
      wanted,
    );
    if (!backward.trace.results.length) return [];
    if (!this.#backwards.has(backward)) {
      const known = [...half.forward.parameters, ...this.#outputs];
      const callee: Callee = (given) => half.pullBack(backward, given.slice(known.length), substitutesOf(known, given));
      this.#backwards.set(backward, graphOf(callee, [...known, ...backward.trace.parameters], this.compile));
    }
    const seeds = gradients.flatMap((gradient) => (gradient ? [toDense(gradient)] : []));
    return assemble(backward, this.#backwards.get(backward)!([...values, ...seeds]));
  }
}

export class GraphCall<Options> {
  readonly #halves = new RecentlyUsed<string, Halves<Options> | StatusError>(MAX_CACHED);

  /** `callee` takes all that a gradient could be asked for as arguments. */
  constructor(
    private readonly callee: Callee,
    private readonly compile: Compile<Options>,
  ) {}

  /** In a trace the function is inlined. Under a tape it runs as its forward half. Otherwise `run` gives the results. */
  call(args: readonly Tensor[], options: Options | undefined, run: () => Tensor[]): Tensor[] {
    if (currentTrace()) return this.callee(args);
    const recorder = recorderOf(args);
    if (!recorder) return withRecordings([], run).map((output) => output.alias());
    const { recording, tracked, others } = recorder;
    const halves = this.#halvesFor(args, tracked);
    if (halves instanceof StatusError) {
      // What cannot be differentiated still runs, and fails only a gradient that reaches it.
      const outputs = withRecordings([], run).map((output) => output.alias());
      const rule: Pullback = () => {
        throw halves;
      };
      for (const active of activeRecordings()) active.add({ inputs: args, outputs, rule });
      return [...outputs];
    }
    const outputs = withRecordings(others, () => halves.forward(args, options));
    const rule: Pullback = (gradients, wanted) => halves.pullBack([...args, ...outputs], gradients, wanted);
    recording.add({ inputs: args, outputs, rule });
    return outputs.slice(0, halves.resultCount);
  }

  #halvesFor(args: readonly Tensor[], tracked: readonly boolean[]): Halves<Options> | StatusError {
    const types = args.map(typeOf);
    return this.#halves.get(keyOf(types) + tracked.map(Number).join(''), () => {
      try {
        return new Halves(new Linearization(this.callee, types, tracked), this.compile);
      } catch (error) {
        if (error instanceof StatusError) return error;
        throw error;
      }
    });
  }
}
