// Saves traced functions, with the variables and tables that they use, as a SavedModel.
import { invalidArgument, locate, unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { compareBytes, encodeText } from '../core/text.js';
import { fromStrings } from '../core/values.js';
import { variableOfHandle } from '../eager/variable.js';
import { Graph } from '../graph/graph.js';
import { GraphFunction } from '../graph/to-function.js';
import { handleOf } from '../kernel/resources.js';
import { VariableCell } from '../kernel/variable-cell.js';
import { StaticHashTable } from '../ops/state/hash-table.js';
import { cloneMessage, createMessage, decodeMessage, encodeMessage } from '../proto/codec.js';
import { shapeToProto } from '../proto/tensor-proto.js';
import { ExportGraph, specToProto } from './export-graph.js';
import type {
  Export,
  ExportedResource,
  ExportedSignature,
  ExportedTable,
  ExportedVariable,
  Port,
} from './export-graph.js';
import { ExportObjects, variableKeyOf } from './export-objects.js';
import { OBJECT_GRAPH_KEY, writeModel, type ModelContent, type SaveOptions } from './save.js';
import { INIT_SIGNATURE } from './signature-def.js';
import type { Signature } from './signature.js';
import { trace, tracedPartsOf } from './trace.js';

/** Any signature, whatever the types of its inputs and outputs. */
type AnySignature = ((inputs: never) => object) & { readonly inputs: object; readonly outputs: object };

function exportedTable(table: StaticHashTable, name: string): ExportedTable {
  const graph = new Graph();
  const attrs = { key_dtype: table.keyType, value_dtype: table.valueType, shared_name: name };
  const { outputs: handle } = graph.addOperation('HashTableV2', [], attrs);
  const create = graph.toFunction(`create_${name}`, { outputs: handle });
  const filling = graph.addOperation('LookupTableImportV2', [...handle, ...table.export()]).name;
  const initialize = graph.toFunction(`initialize_${name}`, { inputs: handle });
  initialize.definitions[0].signature!.controlOutput.push(filling);
  initialize.definitions[0].controlRet[filling] = filling;
  return { attrs, create, initialize };
}

/** Each variable and table once, however many handles lead to it. */
class Resources {
  readonly variables: ExportedVariable[] = [];
  readonly tables: ExportedTable[] = [];
  readonly #found = new Map<object, ExportedResource>();

  of(tensor: Tensor): ExportedResource {
    if (tensor.dtype !== 'resource')
      throw unimplemented(`it uses a ${tensor.dtype} from outside, which cannot be saved`);
    const handle = handleOf(tensor);
    const resource = handle.require(handle.kind);
    if (!this.#found.has(resource)) {
      if (resource instanceof VariableCell) this.#found.set(resource, this.#addVariable(resource, tensor));
      else if (resource instanceof StaticHashTable) this.#found.set(resource, this.#addTable(resource));
      else
        throw unimplemented(`it uses the ${handle.kind} '${handle.name}': only variables and fixed tables are saved`);
    }
    return this.#found.get(resource)!;
  }

  #addVariable(cell: VariableCell, handle: Tensor): ExportedVariable {
    const { name, trainable } = variableOfHandle(handle) ?? { name: cell.name, trainable: false };
    this.variables.push({ name, trainable, value: cell.read(), key: variableKeyOf(this.variables.length) });
    return this.variables.at(-1)!;
  }

  #addTable(table: StaticHashTable): ExportedTable {
    this.tables.push(exportedTable(table, `table_${this.tables.length}`));
    return this.tables.at(-1)!;
  }
}

/** Python passes and returns the items of a dict in the order of their keys' code points. */
function inPythonOrder(specs: object): { ports: Port[]; positions: number[] } {
  const ports = Object.entries(specs) as Port[];
  const positions = [...ports.keys()].sort((a, b) => compareBytes(encodeText(ports[a][0]), encodeText(ports[b][0])));
  return { ports: positions.map((i) => ports[i]), positions };
}

function exportedSignature(name: string, given: AnySignature, index: number, resources: Resources): ExportedSignature {
  if (typeof given !== 'function' || !('inputs' in given))
    throw invalidArgument('it must come from trace, or from a model');
  if (!name || name === INIT_SIGNATURE) throw invalidArgument('a signature cannot have this name');
  const loaded = given as unknown as Signature;
  const signature = tracedPartsOf(given) ? given : trace({ ...loaded.inputs }, (inputs) => loaded(inputs));
  const parts = tracedPartsOf(signature)!;
  const [inputs, outputs] = [inPythonOrder(given.inputs), inPythonOrder(given.outputs)];
  if (!outputs.ports.length) throw invalidArgument('it has no outputs, so TensorFlow would never run it');
  const captures = parts.captures.map((handle) => resources.of(handle));

  const [original, ...callees] = parts.definition.definitions;
  const def = cloneMessage('FunctionDef', original);
  const { inputArg, outputArg } = def.signature!;
  const handleArgs = inputArg.slice(inputs.ports.length);
  captures.forEach((capture, i) => {
    const declared = { dtypesAndShapes: 'value' in capture ? [specToProto(capture.value)] : [] };
    handleArgs[i].handleData = createMessage('ResourceHandleProto', declared).dtypesAndShapes;
  });
  Object.assign(def.signature!, {
    name: `signature_${index}`,
    inputArg: [...inputs.positions.map((i) => inputArg[i]), ...handleArgs],
    outputArg: outputs.positions.map((i) => outputArg[i]),
  });
  const shape = [...inputs.ports.map(([, spec]) => spec.shape), ...captures.map(() => [])].map(shapeToProto);
  def.attr._input_shapes = createMessage('AttrValue', { value: { case: 'list', value: { shape } } });
  const definition = new GraphFunction([def, ...callees]);
  return { name, definition, inputs: inputs.ports, outputs: outputs.ports, captures };
}

function exportOf(given: Readonly<Record<string, AnySignature>>): Export {
  if (typeof given !== 'object' || given === null || !Object.keys(given).length)
    throw invalidArgument('saveSavedModel takes signatures by name, as in { serving_default: trace(...) }');
  const resources = new Resources();
  const signatures = Object.entries(given).map(([name, signature], i) => {
    try {
      return exportedSignature(name, signature, i, resources);
    } catch (error) {
      throw locate(error, `signature '${name}'`);
    }
  });
  return { variables: resources.variables, tables: resources.tables, signatures };
}

function contentOf(exported: Export): ModelContent {
  const objects = new ExportObjects(exported);
  const objectGraph = fromStrings([], [objects.checkpointObjectGraph]);
  const { graph, signatureDefs, saverDef } = new ExportGraph(exported, objectGraph);
  const metaGraph = {
    metaInfoDef: { tags: ['serve'] },
    graphDef: decodeMessage('GraphDef', graph.toGraphDef()),
    saverDef,
    signatureDef: signatureDefs,
    objectGraphDef: objects.savedObjectGraph,
  };
  const variables = exported.variables.map(({ key, value }) => ({ name: key, tensor: value }));
  return {
    bytes: encodeMessage('SavedModel', { savedModelSchemaVersion: 1n, metaGraphs: [metaGraph] }),
    tensors: [...variables, { name: OBJECT_GRAPH_KEY, tensor: objectGraph }],
  };
}

/**
 * Writes a SavedModel of traced or loaded signatures, with the current values of the variables that they use. If that
 * is cut short, an earlier save stays whole.
 */
export async function saveSavedModel(
  folder: string | URL,
  signatures: Readonly<Record<string, AnySignature>>,
  options: SaveOptions = {},
): Promise<void> {
  const content = contentOf(exportOf(signatures));
  writeModel(folder, options, () => content);
}
