// The nodes and edges of a graph. All that takes work to know is found on first use.
import type { DType } from '../core/dtype.js';
import type { PartialShape, TensorSpec } from '../core/shape.js';
import { unimplemented } from '../core/status.js';
import type { BoundOp } from '../kernel/bound-op.js';
import type { InferredShape } from '../kernel/shapes.js';
import type { Port } from '../kernel/signature.js';
import { attrsFromProto } from '../proto/attr-proto.js';
import type { NodeDef } from '../proto/generated/messages.js';
import type { Attrs } from '../proto/op-def.js';
import { bindNode } from './binding.js';
import type { Graph } from './graph.js';
import { describeNode } from './names.js';

/** One input of an operation. */
export interface Consumer {
  readonly operation: Operation;
  readonly index: number;
}

/** One output of an operation: a tensor that is yet to be computed. */
export class Output {
  readonly operation: Operation;
  readonly index: number;
  /** One entry for each edge, so `Add(a, a)` counts twice. */
  readonly consumers: readonly Consumer[] = [];

  /** @internal */
  constructor(operation: Operation, index: number) {
    this.operation = operation;
    this.index = index;
  }

  /** As feeds and fetches write it: `node:0`. */
  get name(): string {
    return `${this.operation.name}:${this.index}`;
  }

  get dtype(): DType {
    const dtype = this.knownDType;
    if (!dtype) throw unimplemented(`the dtype of '${this.name}' is unknown, as is its op, ${this.operation.type}`);
    return dtype;
  }

  /** -1 is an unknown dimension, and null an unknown rank. */
  get shape(): PartialShape {
    const { shape } = this.operation.graph.inference.of(this);
    return shape && [...shape];
  }

  /** What a resource or variant holds, where that is known. */
  get handleData(): readonly TensorSpec[] | null {
    return this.operation.graph.inference.of(this).handleData;
  }

  /**
   * Undefined where the op is unknown.
   * @internal
   */
  get port(): Port | undefined {
    return this.operation.op?.outputs[this.index];
  }

  /**
   * The output of an unknown op has the dtype that its consumers expect.
   * @internal
   */
  get knownDType(): DType | undefined {
    if (this.operation.op) return this.port?.dtype;
    const consumer = this.consumers.find(({ operation }) => operation.op);
    return consumer?.operation.op!.inputs[consumer.index]?.dtype;
  }

  toString(): string {
    return this.name;
  }
}

/** A node of a graph. It never changes, though it may gain consumers. */
export class Operation {
  readonly graph: Graph;
  readonly name: string;
  /** The name of its op, or of the function that it calls. */
  readonly type: string;
  /** The device that it asks for, or `''`. */
  readonly device: string;
  readonly inputs: readonly Output[] = [];
  readonly controlInputs: readonly Operation[] = [];
  readonly controlOutputs: readonly Operation[] = [];
  /** @internal */
  readonly def: NodeDef;
  /**
   * Its position in the graph, or -1.
   * @internal
   */
  readonly id: number;
  /**
   * The GraphDef version that it was written in.
   * @internal
   */
  readonly producer: number;
  /**
   * Kept by `ShapeInference`.
   * @internal
   */
  shapes: InferredShape[] | undefined;
  readonly #outputs: Output[] = [];
  #op: BoundOp | undefined;

  /** @internal */
  constructor(graph: Graph, def: NodeDef, id: number, producer: number, op?: BoundOp) {
    this.graph = graph;
    this.name = def.name;
    this.type = def.op;
    this.device = def.device;
    this.def = def;
    this.id = id;
    this.producer = producer;
    this.#op = op;
  }

  /** Every attr, defaults included. */
  get attrs(): Attrs {
    const attrs = this.op?.attrs ?? attrsFromProto(this.def.attr);
    return Object.assign(Object.create(null) as Attrs, attrs);
  }

  /** An unknown op has the outputs that the graph refers to, and at least one. */
  get outputs(): Output[] {
    const length = this.op?.outputs.length ?? Math.max(1, this.#outputs.length);
    return Array.from({ length }, (_, index) => this.output(index));
  }

  /**
   * Undefined where the op is unknown; throws where the attrs are bad. Sessions run copies, with their own state.
   * @internal
   */
  get op(): BoundOp | undefined {
    if (this.#op) return this.#op;
    const def = this.graph.library.findOpDef(this.type);
    return (this.#op = def && bindNode(this.def, def));
  }

  /**
   * Does not check `index`, which would mean decoding the attrs.
   * @internal
   */
  output(index: number): Output {
    return (this.#outputs[index] ??= new Output(this, index));
  }

  /**
   * The operations that give it data and control inputs.
   * @internal
   */
  get sources(): Operation[] {
    return this.inputs.map((input) => input.operation).concat(this.controlInputs);
  }

  /** @internal */
  get description(): string {
    return describeNode(this.name, this.type);
  }

  toString(): string {
    return this.name;
  }
}
