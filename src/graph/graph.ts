import { isDType } from '../core/dtype.js';
import { mergeShapes, type PartialShape, type TensorSpec } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { canonicalAttr } from '../kernel/attrs.js';
import { decodeMessage, encodeMessage } from '../proto/codec.js';
import type { GraphDef, NodeDef } from '../proto/generated/messages.js';
import { isNextIteration } from './control-flow.js';
import { ShapeInference } from './inference.js';
import { FunctionLibrary } from './library.js';
import { CONTROL, parseTensorName } from './names.js';
import { Operation, Output, type Consumer } from './operation.js';
import { postOrder } from './order.js';

/** The GraphDef version of TensorFlow 2.19, whose ops these are. */
export const GRAPH_DEF_VERSION = 2129;

/** No op has more outputs; this keeps a bad index from exhausting memory. */
const MAX_OUTPUT_INDEX = 2 ** 20;

/** The message refers to a copy, since constants are decoded later, when the caller may have reused `bytes`. */
export function decodeGraphDef(bytes: Uint8Array): GraphDef {
  if (!(bytes instanceof Uint8Array)) throw invalidArgument('a GraphDef must be given as a Uint8Array');
  return decodeMessage('GraphDef', new Uint8Array(bytes));
}

const checkedShape = (shape: unknown): PartialShape =>
  canonicalAttr({ name: 'shape', type: 'shape' }, shape) as PartialShape;

/** A dataflow graph and its functions. It can only grow, and may do so while a session has it open. */
export class Graph {
  /** @internal */
  readonly library = new FunctionLibrary();
  /** @internal */
  readonly inference = new ShapeInference();
  readonly #operations = new Map<string, Operation>();
  #listed: readonly Operation[] | undefined;
  #producer = GRAPH_DEF_VERSION;

  /** Reads a binary GraphDef. Nodes of unknown ops are kept, and fail only the runs that need them. */
  static fromGraphDef(bytes: Uint8Array): Graph {
    return Graph.fromProto(decodeGraphDef(bytes));
  }

  /**
   * Keeps the messages of `graphDef`, which must not change afterwards.
   * @internal
   */
  static fromProto({ node, library, versions }: GraphDef): Graph {
    const graph = new Graph();
    graph.library.add(library?.function ?? [], library?.gradient);
    graph.insert(node, versions?.producer ?? 0);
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
    return this.inference.constants.valueOf(output);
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
   * Adds all of `nodes` or none. `check` sees each new operation after those that it depends on, and may refuse it.
   * @internal
   */
  insert(nodes: readonly NodeDef[], producer: number, check?: (operation: Operation) => void): Operation[] {
    const firstId = this.#operations.size;
    const added = new Map<string, Operation>();
    for (const node of nodes) {
      if (added.has(node.name) || this.#operations.has(node.name))
        throw invalidArgument(`the graph already has a node named '${node.name}'`);
      added.set(node.name, new Operation(this, node, firstId + added.size, producer));
    }
    for (const operation of added.values()) this.#connect(operation, added);
    const isEarlier = ({ id, type }: Operation): boolean => id >= firstId && !isNextIteration(type);
    const ordered = postOrder(added.values(), (operation) => operation.sources.filter(isEarlier));
    if (check) ordered.forEach(check);

    for (const operation of added.values()) {
      this.#operations.set(operation.name, operation);
      operation.inputs.forEach((input, index) => (input.consumers as Consumer[]).push({ operation, index }));
      for (const source of operation.controlInputs) (source.controlOutputs as Operation[]).push(operation);
    }
    this.#listed = undefined;
    this.#producer = Math.min(this.#producer, producer);
    return [...added.values()];
  }

  #connect(operation: Operation, added: ReadonlyMap<string, Operation>): void {
    let controlInputs: Set<Operation> | undefined;
    for (const input of operation.def.input) {
      const { node, index } = parseTensorName(input);
      const source = added.get(node) ?? this.#operations.get(node);
      if (!source || index > MAX_OUTPUT_INDEX)
        throw invalidArgument(`${operation.description} has the input '${input}', which is not in the graph`);
      if (index === CONTROL) (controlInputs ??= new Set()).add(source);
      else (operation.inputs as Output[]).push(source.output(index));
    }
    for (const source of controlInputs ?? []) (operation.controlInputs as Operation[]).push(source);
  }
}
