// The graph of a SavedModel that is made from traced functions: what sessions, and TensorFlow Serving, load.
import { recordOf } from '../core/records.js';
import type { TensorSpec } from '../core/shape.js';
import type { Tensor } from '../core/tensor.js';
import { fromStrings } from '../core/values.js';
import { Graph } from '../graph/graph.js';
import { UniqueNames } from '../graph/names.js';
import type { Operation, Output } from '../graph/operation.js';
import type { GraphFunction } from '../graph/to-function.js';
import type { MessageInit } from '../proto/codec.js';
import { dtypeToProto, shapeToProto } from '../proto/tensor-proto.js';
import { OBJECT_GRAPH_KEY } from './save.js';
import { INIT_SIGNATURE } from './signature-def.js';

export interface ExportedVariable {
  readonly name: string;
  readonly trainable: boolean;
  readonly value: Tensor;
  /** In the checkpoint. */
  readonly key: string;
}

export interface ExportedTable {
  /** Of its `HashTableV2` op. */
  readonly attrs: Readonly<Record<string, unknown>>;
  readonly create: GraphFunction;
  /** Takes the table's handle. */
  readonly initialize: GraphFunction;
}

export type ExportedResource = ExportedVariable | ExportedTable;
export type Port = readonly [key: string, spec: TensorSpec];

export interface ExportedSignature {
  readonly name: string;
  /** Takes `inputs` and then the handles of `captures`, and gives `outputs`. */
  readonly definition: GraphFunction;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly captures: readonly ExportedResource[];
}

export interface Export {
  readonly variables: readonly ExportedVariable[];
  readonly tables: readonly ExportedTable[];
  readonly signatures: readonly ExportedSignature[];
}

const SAVER_V2 = 2;

/** TensorFlow refuses other characters in the names of nodes and of Python's variables. */
export const nodeNameOf = (name: string): string => name.replace(/[^\w./-]/g, '_').replace(/^(?![A-Za-z0-9])/, 'v');

export const specToProto = ({
  dtype,
  shape,
}: TensorSpec): { dtype: number; shape: ReturnType<typeof shapeToProto> } => ({
  dtype: dtypeToProto(dtype),
  shape: shapeToProto(shape),
});

function tensorInfoOf({ name }: Output, spec: TensorSpec): MessageInit<'TensorInfo'> {
  const { dtype, shape } = specToProto(spec);
  return { encoding: { case: 'name', value: name }, dtype, tensorShape: shape };
}

export class ExportGraph {
  readonly graph = new Graph();
  readonly signatureDefs = recordOf<MessageInit<'SignatureDef'>>();
  readonly saverDef: MessageInit<'SaverDef'>;
  readonly #names = new UniqueNames((name) => this.graph.operation(name) !== null);
  readonly #handles = new Map<ExportedResource, Output>();

  /** `objectGraph` is the serialized description of Python's objects, which its checkpoints hold. */
  constructor({ variables, tables, signatures }: Export, objectGraph: Tensor) {
    for (const variable of variables) {
      const name = this.#names.from(nodeNameOf(variable.name));
      const attrs = { dtype: variable.value.dtype, shape: variable.value.shape, shared_name: name };
      this.#handles.set(variable, this.graph.addOperation('VarHandleOp', [], attrs, { name }).output(0));
    }
    const initializers = tables.map((table) => this.#addTable(table));
    const { name } = this.#add('init', 'NoOp', [], {}, initializers);
    const init = { encoding: { case: 'name', value: name } as const, tensorShape: shapeToProto(null) };
    this.signatureDefs[INIT_SIGNATURE] = { outputs: { [INIT_SIGNATURE]: init } };
    for (const table of tables) this.graph.addFunction(table.create);
    for (const signature of signatures) this.#addSignature(signature);
    this.saverDef = this.#addSaver(variables, objectGraph);
  }

  #add(
    name: string,
    type: string,
    inputs: readonly (Output | Tensor)[],
    attrs: Readonly<Record<string, unknown>> = {},
    controlInputs: readonly Operation[] = [],
  ): Operation {
    return this.graph.addOperation(type, inputs, attrs, { name: this.#names.from(nodeNameOf(name)), controlInputs });
  }

  #call(name: string, f: GraphFunction, args: readonly Output[], outputs: readonly Port[]): Operation {
    const attrs = { f, Tin: args.map(({ dtype }) => dtype), Tout: outputs.map(([, { dtype }]) => dtype) };
    return this.#add(name, 'StatefulPartitionedCall', args, attrs);
  }

  #addTable(table: ExportedTable): Operation {
    const { outputs } = this.#add('table', 'HashTableV2', [], table.attrs);
    this.#handles.set(table, outputs[0]);
    return this.#call('table/initialize', table.initialize, outputs, []);
  }

  #addSignature({ name, definition, inputs, outputs, captures }: ExportedSignature): void {
    const fed = inputs.map(([key, { dtype, shape }]) =>
      this.#add(`${name}_${key}`, 'Placeholder', [], { dtype, shape }),
    );
    const args = [...fed.map((input) => input.output(0)), ...captures.map((item) => this.#handles.get(item)!)];
    const call = this.#call(name, definition, args, outputs);
    this.signatureDefs[name] = {
      methodName: 'tensorflow/serving/predict',
      inputs: recordOf(inputs.map(([key, spec], i) => [key, tensorInfoOf(args[i], spec)])),
      outputs: recordOf(outputs.map(([key, spec], i) => [key, tensorInfoOf(call.output(i), spec)])),
    };
  }

  #addSaver(variables: readonly ExportedVariable[], objectGraph: Tensor): MessageInit<'SaverDef'> {
    const prefix = this.#add('saver_filename', 'Placeholder', [], { dtype: 'string', shape: [] }).output(0);
    const keys = [...variables.map(({ key }) => key), OBJECT_GRAPH_KEY];
    const lists = [keys, keys.map(() => '')].map((list) => fromStrings([list.length], list));
    const handles = variables.map((variable) => this.#handles.get(variable)!);
    const dtypes = variables.map(({ value }) => value.dtype);

    const values = handles.map((handle, i) => this.#add('save/read', 'ReadVariableOp', [handle], { dtype: dtypes[i] }));
    const save = this.#add('save/write', 'SaveV2', [
      prefix,
      ...lists,
      ...values.map((read) => read.output(0)),
      objectGraph,
    ]);
    const restored = this.#add('restore/read', 'RestoreV2', [prefix, ...lists], { dtypes: [...dtypes, 'string'] });
    const assignments = handles.map((handle, i) =>
      this.#add('restore/assign', 'AssignVariableOp', [handle, restored.output(i)]),
    );
    return {
      filenameTensorName: prefix.name,
      saveTensorName: this.#add('save/done', 'Identity', [prefix], {}, [save]).output(0).name,
      restoreOpName: this.#add('restore/done', 'NoOp', [], {}, assignments).name,
      version: SAVER_V2,
    };
  }
}
