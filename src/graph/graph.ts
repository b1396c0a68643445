import { isDType } from '../core/dtype.js';
import { chargeHeap, checkDeadline, currentMeter, metered } from '../core/meter.js';
import { mergeShapes, type PartialShape, type TensorSpec } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { checkedShape } from '../kernel/attrs.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { decodeMessage, encodeMessage } from '../proto/codec.js';
import type { GraphDef, NodeDef } from '../proto/generated/messages.js';
import { draftOperation, functionsIn, type GraphInput, type OperationOptions } from './add-operation.js';
import { checkSources } from './binding.js';
import { isNextIteration } from './control-flow.js';
import { importGraphDef, type ImportOptions, type ImportResults } from './import.js';
import { ShapeInference } from './inference.js';
import { FunctionLibrary } from './library.js';
import { CONTROL, parseTensorName, UniqueNames } from './names.js';
import { Operation, Output, type Consumer } from './operation.js';
import { postOrder } from './order.js';
import { GraphFunction, toFunction, type FunctionOptions } from './to-function.js';

/** The GraphDef version of TensorFlow 2.19, whose ops these are. */
export const GRAPH_DEF_VERSION = 2129;

/** No op has more outputs; this keeps a bad index from exhausting memory. */
const MAX_OUTPUT_INDEX = 2 ** 20;

/** Past a wider gap, an array no longer has a slot for each index. */
const MAX_DENSE_GAP = 1024;

/** The message refers to a copy, since constants are decoded later, when the caller may have reused `bytes`. */
function decodeGraphDef(bytes: Uint8Array): GraphDef {
  if (!(bytes instanceof Uint8Array)) throw invalidArgument('a GraphDef must be given as a Uint8Array');
  return decodeMessage('GraphDef', new Uint8Array(bytes));
}

const isRecord = (value: unknown): boolean => typeof value === 'object' && value !== null && !Array.isArray(value);

/** A dataflow graph and its functions. It can only grow, and may do so while a session has it open. */
export class Graph {
  /** @internal */
  readonly library = new FunctionLibrary();
  /** @internal */
  readonly inference = new ShapeInference();
  /**
   * What reading it put in the engine's heap.
   * @internal
   */
  heapBytes = 0;
  readonly #operations = new Map<string, Operation>();
  readonly #defaultNames = new UniqueNames((name) => this.#operations.has(name));
  #listed: readonly Operation[] | undefined;
  #producer = GRAPH_DEF_VERSION;

  /** Reads a binary GraphDef. Nodes of unknown ops are kept, and fail only the runs that need them. */
  static fromGraphDef(bytes: Uint8Array): Graph {
    return metered('reading the graph', () => Graph.measured(() => Graph.fromProto(decodeGraphDef(bytes))));
  }

  /**
   * Sets the `heapBytes` of the graph that `read` gives, for the sessions that will be opened on it.
   * @internal
   */
  static measured(read: () => Graph): Graph {
    const { value: graph, heapBytes } = currentMeter().keep(read);
    graph.heapBytes = heapBytes;
    return graph;
  }

  /**
   * Keeps the messages of `graphDef`, which must not change afterwards.
   * @internal
   */
  static fromProto({ node, library, versions }: GraphDef): Graph {
    const graph = new Graph();
    graph.library.add(library?.function ?? [], library?.gradient);
    graph.insert(
      node.map((def) => ({ def })),
      versions?.producer ?? 0,
      () => {},
    );
    return graph;
  }

  /** In the order in which they were added. */
  get operations(): readonly Operation[] {
    return (this.#listed ??= Object.freeze([...this.#operations.values()]));
  }

  /** Null if there is none of that name. */
  operation(name: string): Operation | null {
    return this.#operations.get(name) ?? null;
  }

  /**
   * Adds one operation, with the attrs that its inputs imply, its defaults and its shapes. Inputs are flat, in the
   * order of the op's definition, and attrs have TensorFlow's names. `type` may also name a function of this graph.
   */
  addOperation(
    type: string,
    inputs: readonly GraphInput[] = [],
    attrs: Readonly<Record<string, unknown>> = {},
    options: OperationOptions = {},
  ): Operation {
    if (typeof type !== 'string' || !isRecord(attrs) || !isRecord(options))
      throw invalidArgument(
        'addOperation takes the name of an op, an array of inputs, and objects of attrs and options',
      );
    const name = options.name ?? this.#defaultNames.from(type.replace(/^_+/, ''));
    const functions = functionsIn(attrs).flatMap(({ definitions }) => definitions);
    return this.library.addFor(functions, [], () =>
      this.insert(draftOperation(this, type, inputs, attrs, { ...options, name }), GRAPH_DEF_VERSION, (added) => {
        for (const operation of added) this.validate(operation);
        return added.at(-1)!;
      }),
    );
  }

  /** Adds the nodes and functions of a binary GraphDef. On failure the graph is as it was. */
  importGraphDef(bytes: Uint8Array, options: ImportOptions = {}): ImportResults {
    if (!isRecord(options)) throw invalidArgument('the options must be an object');
    return metered('the import', () => importGraphDef(this, decodeGraphDef(bytes), options));
  }

  /** A function that computes `outputs` from `inputs`. The graph itself does not change. */
  toFunction(name: string, options: FunctionOptions): GraphFunction {
    if (!isRecord(options)) throw invalidArgument('the options must be an object');
    return toFunction(this, name, options);
  }

  /** Makes the function's name an op type in this graph. The functions that it calls come with it. */
  addFunction(added: GraphFunction): void {
    if (!(added instanceof GraphFunction)) throw invalidArgument('addFunction takes the result of toFunction');
    this.library.add(added.definitions);
  }

  /** Merges `shape` into what is known of `output`. Its present consumers keep their shapes. */
  setShape(output: Output, shape: PartialShape): void {
    this.requireOutput(output, 'the tensor');
    try {
      this.inference.update(output, { shape: mergeShapes(output.shape, checkedShape(shape)) });
    } catch (error) {
      throw locate(error, `cannot set the shape of '${output.name}'`);
    }
  }

  /** Says what a resource or variant holds, in place of what was known. */
  setHandleData(output: Output, specs: readonly TensorSpec[]): void {
    this.requireOutput(output, 'the handle');
    if (!Array.isArray(specs) || !specs.every((spec: TensorSpec) => isDType(spec?.dtype)))
      throw invalidArgument('handle data must be an array of { dtype, shape }');
    const handleData = specs.map(({ dtype, shape }: TensorSpec) => ({ dtype, shape: checkedShape(shape) }));
    this.inference.update(output, { handleData: handleData.length ? handleData : null });
  }

  /** The value of `output`; null if it depends on a placeholder, a variable or randomness. */
  evaluateConstant(output: Output): Tensor | null {
    this.requireOutput(output, 'the tensor');
    return metered('evaluating the constant', () => this.inference.constants.valueOf(output));
  }

  /**
   * The version of the oldest GraphDef that its nodes came from.
   * @internal
   */
  get producer(): number {
    return this.#producer;
  }

  /** The graph and its functions as a binary GraphDef. */
  toGraphDef(): Uint8Array {
    return encodeMessage('GraphDef', {
      node: this.operations.map((operation) => operation.def),
      library: this.library.toProto(),
      versions: { producer: this.#producer },
    });
  }

  /** @internal */
  requireOutput(output: unknown, what: string): asserts output is Output {
    if (!(output instanceof Output)) throw invalidArgument(`${what} must be one of an operation's outputs`);
    if (output.operation.graph !== this) throw invalidArgument(`${what}, '${output.name}', is from another graph`);
  }

  /** @internal */
  requireOperation(operation: unknown, what: string): asserts operation is Operation {
    if (!(operation instanceof Operation)) throw invalidArgument(`${what} must be an operation`);
    if (operation.graph !== this) throw invalidArgument(`${what}, '${operation.name}', is from another graph`);
  }

  /**
   * Checks a new operation's attrs, inputs and shapes.
   * @internal
   */
  validate(operation: Operation): void {
    const { op, inputs, description } = operation;
    const absent = inputs.find((input) => input.operation.op && !input.port);
    if (absent) throw invalidArgument(`${description} has the input '${absent.name}', which does not exist`);
    checkSources(op!, inputs);
    this.inference.infer(operation);
  }

  /**
   * Adds all of `nodes` or none. `accept` sees the new operations, each after those that it depends on, and may still
   * refuse them by throwing.
   * @internal
   */
  insert<T>(nodes: readonly { def: NodeDef; op?: BoundOp }[], producer: number, accept: (added: Operation[]) => T): T {
    const firstId = this.#operations.size;
    chargeHeap(nodes.length, 'node');
    const added = new Map<string, Operation>();
    for (const { def, op } of nodes) {
      if (added.has(def.name) || this.#operations.has(def.name))
        throw invalidArgument(`the graph already has a node named '${def.name}'`);
      added.set(def.name, new Operation(this, def, firstId + added.size, producer, op));
    }
    for (const operation of added.values()) this.#connect(operation, added);
    checkDeadline();
    const isEarlier = ({ id, type }: Operation): boolean => id >= firstId && !isNextIteration(type);
    const answer = accept(postOrder(added.values(), (operation) => operation.sources.filter(isEarlier)));

    for (const operation of added.values()) {
      this.#operations.set(operation.name, operation);
      operation.inputs.forEach((input, index) => (input.consumers as Consumer[]).push({ operation, index }));
      for (const source of operation.controlInputs) (source.controlOutputs as Operation[]).push(operation);
    }
    this.#listed = undefined;
    this.#producer = Math.min(this.#producer, producer);
    return answer;
  }

  #connect(operation: Operation, added: ReadonlyMap<string, Operation>): void {
    let controlInputs: Set<Operation> | undefined;
    chargeHeap(operation.def.input.length, 'object');
    for (const input of operation.def.input) {
      const { node, index } = parseTensorName(input);
      const source = added.get(node) ?? this.#operations.get(node);
      if (!source || index > MAX_OUTPUT_INDEX)
        throw invalidArgument(`${operation.description} has the input '${input}', which is not in the graph`);
      if (index > 1) chargeHeap(Math.min(index, MAX_DENSE_GAP), 'slot');
      if (index === CONTROL) (controlInputs ??= new Set()).add(source);
      else (operation.inputs as Output[]).push(source.output(index));
    }
    for (const source of controlInputs ?? []) (operation.controlInputs as Operation[]).push(source);
  }
}
