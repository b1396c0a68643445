// A function that was run once on symbolic tensors: its graph, and its steps, which can be built again elsewhere.
import { resourceExhausted } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { draftOperation, functionsIn } from '../graph/add-operation.js';
import { attempt } from '../graph/constants.js';
import { Graph, GRAPH_DEF_VERSION } from '../graph/graph.js';
import type { Operation, Output } from '../graph/operation.js';
import type { GraphFunction } from '../graph/to-function.js';
import { currentTrace, outsideTrace, withTrace } from './current-trace.js';
import { ProgramOrder } from './program-order.js';
import type { Recording } from './recording.js';
import { escaped, knownOf, outputOf, symbolicTensor, type Known } from './symbolic.js';

/** A function of tensors, written with the op builder. */
export type Callee = (args: readonly Tensor[]) => Tensor[];

/** What stands for each tensor of a trace, where that is built again. */
export type Substitutes = Map<Tensor, Tensor>;

export interface TracedStep {
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  readonly isStateful: boolean;
  readonly rebuild: Callee;
}

export interface TraceOptions {
  /** Refuses shapes that contradict each other. Otherwise they fail when they are run, which a branch may never be. */
  readonly isStrict?: boolean;
  /** The trace whose tensors it may use, as a backward function does those of the forward one. */
  readonly lender?: Trace;
}

/** Nested calls are inlined, which can multiply a graph's size. */
const MAX_STEPS = 500_000;

let functionCount = 0;

export class Trace {
  readonly graph = new Graph();
  readonly steps: TracedStep[] = [];
  /** What the function is called with. One whose value is known is that value itself. */
  readonly parameters: readonly Tensor[];
  results: readonly Tensor[] = [];
  /** The tensors from outside that are further arguments of its graph: handles, variants and those of its lender. */
  readonly captures = new Map<Tensor, Output>();
  /** The tensors from outside that became constants. */
  readonly constants = new Map<Tensor, Output>();
  isStrict: boolean;
  readonly #lender: Trace | undefined;
  readonly #placeholders: readonly Output[];
  readonly #order = new ProgramOrder();
  #nodeCount = 0;

  constructor(parameters: readonly Known[], { isStrict = false, lender }: TraceOptions = {}) {
    this.isStrict = isStrict;
    this.#lender = lender;
    this.#placeholders = parameters.map((known) => this.#placeholder(known));
    this.parameters = parameters.map(({ value }, i) => value?.alias() ?? symbolicTensor(this.#placeholders[i]));
  }

  /** Runs `callee` on the parameters, with no tapes but `recordings`. */
  run(callee: Callee, recordings: readonly Recording[] = []): this {
    this.results = withTrace(this, recordings, () => callee(this.parameters));
    for (const result of this.results) this.#edge(result);
    return this;
  }

  /** Adds one op. `outputs` say more than its shape function can. */
  add(
    type: string,
    inputs: readonly Tensor[],
    attrs: Readonly<Record<string, unknown>>,
    rebuild: Callee,
    outputs: readonly Known[] = [],
  ): Tensor[] {
    if (this.steps.length >= MAX_STEPS) throw resourceExhausted(`a trace cannot have more than ${MAX_STEPS} ops`);
    inputs = inputs.map((input) => this.#unborrowed(input));
    const edges = inputs.map((input) => this.#edge(input));
    const operation = this.#order.add(type, (after) => this.#insert(type, edges, attrs, after));
    outputs.forEach((known, i) => this.#describe(operation.output(i), known));
    const tensors = operation.outputs.map(symbolicTensor);
    this.steps.push({ inputs, outputs: tensors, isStateful: !!operation.op!.def.stateful, rebuild });
    return [...tensors];
  }

  /** New tensors for the values of `tensors`, in a step that is built again from these and `others`. */
  addAliases(tensors: readonly Tensor[], others: readonly Tensor[], rebuild: Callee): Tensor[] {
    const inputs = [...tensors, ...others].map((input) => this.#unborrowed(input));
    const edges = inputs.map((input) => this.#edge(input));
    const outputs = tensors.map((_, i) => symbolicTensor(this.#insert('Identity', [edges[i]], {}).output(0)));
    this.steps.push({ inputs, outputs, isStateful: false, rebuild });
    return outputs;
  }

  /** Builds its steps again on `args`. `substitutes` may replace what it captured, and receives what it computes. */
  replay(args: readonly Tensor[], substitutes: Substitutes = new Map()): Tensor[] {
    const substitute = (tensor: Tensor): Tensor => substitutes.get(tensor) ?? tensor;
    this.parameters.forEach((parameter, i) => substitutes.set(parameter, args[i]));
    leniently(() => {
      for (const { inputs, outputs, rebuild } of this.steps)
        rebuild(inputs.map(substitute)).forEach((output, i) => substitutes.set(outputs[i], output));
    });
    return this.results.map(substitute);
  }

  /** A function of its parameters and then its captures. No other has the same name. */
  toFunction(stem: string): GraphFunction {
    const made = this.graph.toFunction(`${stem}_${++functionCount}`, {
      inputs: [...this.#placeholders, ...this.captures.values()],
      outputs: this.results.map((result) => this.#edge(result)),
    });
    this.#order.listEffects(made.definitions[0]);
    return made;
  }

  /** A small constant of the lender's need not be saved for this trace. */
  #unborrowed(tensor: Tensor): Tensor {
    const isLent = this.#lender && outputOf(tensor)?.operation.graph === this.#lender.graph;
    return (isLent && knownOf(tensor).value?.alias()) || tensor;
  }

  #edge(tensor: Tensor): Output {
    const output = outputOf(tensor);
    if (output?.operation.graph === this.graph) return output;
    if (output && output.operation.graph !== this.#lender?.graph) throw escaped();
    const found = this.constants.get(tensor) ?? this.captures.get(tensor);
    if (found) return found;
    if (output || tensor.dtype === 'resource' || tensor.dtype === 'variant') {
      return this.captures.set(tensor, this.#placeholder(knownOf(tensor))).get(tensor)!;
    }
    const constant = this.#insert('Const', [], { value: tensor, dtype: tensor.dtype }).output(0);
    this.constants.set(tensor, constant);
    return constant;
  }

  #placeholder(known: Known): Output {
    const output = this.#insert('Placeholder', [], { dtype: known.dtype, shape: known.shape }).output(0);
    this.#describe(output, known);
    return output;
  }

  #describe(output: Output, { shape, handleData = null }: Known): void {
    output.operation.shapes![output.index] = { shape, handleData };
  }

  #insert(
    type: string,
    inputs: readonly Output[],
    attrs: Readonly<Record<string, unknown>>,
    controlInputs: readonly Operation[] = [],
  ): Operation {
    const { graph } = this;
    graph.library.add(functionsIn(attrs).flatMap(({ definitions }) => definitions));
    const name = `${type.replace(/^_+/, '')}_${this.#nodeCount++}`;
    const drafts = draftOperation(graph, type, inputs, attrs, { name, controlInputs });
    return graph.insert(drafts, GRAPH_DEF_VERSION, ([operation]) => {
      outsideTrace(() => (this.isStrict ? graph.validate(operation) : attempt(() => graph.inference.infer(operation))));
      return operation;
    });
  }
}

/** What was checked when it was first built is not refused when it is built again. */
export function leniently<T>(action: () => T): T {
  const trace = currentTrace();
  if (!trace?.isStrict) return action();
  trace.isStrict = false;
  try {
    return action();
  } finally {
    trace.isStrict = true;
  }
}
