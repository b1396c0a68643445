import { isInteger } from '../../core/dtype.js';
import { sameShape, type Shape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../../graph/body.js';
import type { Environment } from '../../kernel/context.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import { debugLog } from '../../platform/settings.js';
import type { StepObserver } from '../../runtime/body-call.js';
import { callsFunctions } from '../lowering/evaluator.js';
import { Origin } from './eligibility.js';
import { Specialization } from './specialization.js';
import { specialize, type Compilation } from './specialize.js';

/** Bounds on what one cluster keeps for the shapes that it has seen. */
const MAX_ENTRIES = 256;
const MAX_STEPS = 200_000;
/** A value that changes again within this many runs is read on every run from then on, and no longer folded. */
const RUNS_THAT_REPAY_FOLDING = 8;
/** After this many such changes in a row, compiling again is given up. */
const MAX_QUICK_CHANGES = 16;
/** Integers that come from shapes are part of the key, up to this many in one tensor. */
const MAX_KEYED_SIZE = 16;

/** What runs for one key: compiled code, or the body with its refused nodes on the plain path. */
type Entry = Specialization | Body;

/** Splits the cluster's body again, without the nodes that `isExcluded` picks. */
export type Splitter = (isExcluded: (node: BodyNode) => boolean) => Body;

/** A stretch of nodes that is compiled for each set of input shapes. */
export class Cluster {
  readonly #entries = new Map<string, Entry>();
  readonly #fallbacks = new Map<string, Body>();
  /** The inputs that are folded in for as long as they are the same tensors. */
  readonly #steady = new Map<number, Tensor | undefined>();
  readonly #volatile = new WeakSet<VariableCell>();
  /** The last entry, where its key was shapes alone. */
  #last: { readonly shapes: readonly Shape[]; readonly entry: Entry } | undefined;
  #steps = 0;
  #runsSinceChange = 0;
  #quickChanges = 0;

  constructor(
    private readonly compilation: Compilation,
    private readonly body: Body,
    private readonly origins: readonly Origin[],
    private readonly split: Splitter,
  ) {
    body.parameters.forEach(({ op }, i) => {
      if (origins[i] === Origin.Constant || op.outputs[0].dtype === 'resource') this.#steady.set(i, undefined);
    });
  }

  run(inputs: readonly Tensor[], environment: Environment, observe?: StepObserver): readonly Tensor[] | Body {
    if (this.#quickChanges >= MAX_QUICK_CHANGES) return this.body;
    if (this.#steady.size) this.#checkSteadyInputs(inputs);
    let entry = this.#entryFor(inputs, environment);
    const changed = entry instanceof Specialization && entry.changedVariables();
    if (changed) {
      if (this.#forgetAll()) changed.forEach((cell) => this.#volatile.add(cell));
      entry = this.#entryFor(inputs, environment);
    }
    this.#runsSinceChange++;
    if (!(entry instanceof Specialization)) return entry;
    const outputs = entry.run(inputs, environment, observe);
    if (outputs === 'index out of range') return this.body;
    return outputs === 'int64 out of range' ? this.#withoutInt64() : outputs;
  }

  #checkSteadyInputs(inputs: readonly Tensor[]): void {
    let isQuick: boolean | undefined;
    for (const [i, last] of this.#steady) {
      if (last === inputs[i]) continue;
      if (last) isQuick ??= this.#forgetAll();
      if (last && isQuick) this.#steady.delete(i);
      else this.#steady.set(i, inputs[i]);
    }
  }

  /** Drops all that was compiled, and says whether it had served too few runs to have paid. */
  #forgetAll(): boolean {
    const isQuick = this.#runsSinceChange < RUNS_THAT_REPAY_FOLDING;
    this.#quickChanges = isQuick ? this.#quickChanges + 1 : 0;
    this.#runsSinceChange = 0;
    this.free();
    return isQuick;
  }

  /** Returns the memory and code of all that was compiled. */
  free(): void {
    for (const key of this.#entries.keys()) this.#forget(key);
  }

  #forget(key: string): void {
    const entry = this.#entries.get(key);
    this.#entries.delete(key);
    this.#last = undefined;
    if (!(entry instanceof Specialization)) return;
    this.#steps -= entry.stepCount;
    entry.free();
  }

  #isKeyed(input: Tensor, i: number): boolean {
    return (
      this.origins[i] === Origin.Shape &&
      input.size <= MAX_KEYED_SIZE &&
      (isInteger(input.dtype) || input.dtype === 'bool')
    );
  }

  #entryFor(inputs: readonly Tensor[], environment: Environment): Entry {
    if (this.#last?.shapes.every((shape, i) => sameShape(shape, inputs[i].shape))) return this.#last.entry;
    const isKeyed = inputs.map((input, i) => this.#isKeyed(input, i));
    const key = inputs
      .map((input, i) => `${input.shape.join()}${isKeyed[i] ? `=${input.elements.join()}` : ''}`)
      .join(' ');
    let entry = this.#entries.get(key);
    if (!entry) {
      const started = performance.now();
      const isKnown = isKeyed.map((keyed, i) => keyed || this.#steady.has(i));
      const outcome = specialize(this.compilation, this.body, inputs, isKnown, this.#volatile, environment);
      if (outcome instanceof Specialization) {
        this.#steps += outcome.stepCount;
        debugLog(
          1,
          () =>
            `compiled ${this.body.nodes.length} nodes to ${outcome.stepCount} steps in ${(performance.now() - started).toFixed(1)} ms, for ${this.body.name}`,
        );
      } else if (outcome.isTemporary) {
        return this.body;
      }
      entry = outcome instanceof Specialization ? outcome : this.#without(outcome.nodes);
    }
    // The map is in order of use, so its first entry is the one to drop.
    this.#entries.delete(key);
    while (this.#entries.size && (this.#entries.size >= MAX_ENTRIES || this.#steps > MAX_STEPS)) {
      this.#forget(this.#entries.keys().next().value!);
    }
    this.#entries.set(key, entry);
    this.#last = isKeyed.includes(true) ? undefined : { shapes: inputs.map((input) => input.shape), entry };
    return entry;
  }

  #fallback(key: string, isExcluded: (node: BodyNode) => boolean): Body {
    if (!this.#fallbacks.has(key)) {
      if (this.#fallbacks.size >= MAX_QUICK_CHANGES) return this.body;
      this.#fallbacks.set(key, this.split(isExcluded));
    }
    return this.#fallbacks.get(key)!;
  }

  #without(refused: ReadonlySet<BodyNode>): Body {
    const key = this.body.nodes.flatMap((node, i) => (refused.has(node) ? [i] : [])).join();
    // A list cannot cross a cluster's edge, so all that touch one go to the plain path together.
    const touchesList = ({ op }: BodyNode): boolean =>
      [...op.inputs, ...op.outputs].some((port) => port.dtype === 'variant');
    const refusesLists = [...refused].some(touchesList);
    return this.#fallback(key, (node) => refused.has(node) || (refusesLists && touchesList(node)));
  }

  #withoutInt64(): Body {
    const takesInt64 = (edge: Edge): boolean => dtypeOfEdge(edge) === 'int64' && edge.node.op.type !== 'Const';
    const touchesInt64Variable = ({ op }: BodyNode): boolean => op.type !== 'Const' && op.attrs.dtype === 'int64';
    return this.#fallback(
      'int64',
      (node) => node.inputs.some(takesInt64) || touchesInt64Variable(node) || callsFunctions(node.op),
    );
  }
}
