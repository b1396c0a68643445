// The Python objects of a TensorFlow 2 SavedModel, and the nodes of its graph that stand for them.
import { decodeText } from '../core/text.js';
import { stringsOf } from '../core/values.js';
import type { Graph } from '../graph/graph.js';
import { functionAttrsOf } from '../graph/library.js';
import { parseTensorName, sourceOf } from '../graph/names.js';
import type { Operation, Output } from '../graph/operation.js';
import type { FunctionDef, MetaGraphDef, NodeDef, SavedObject } from '../proto/generated/messages.js';
import { tensorFromProto } from '../proto/tensor-proto.js';

export const calleeOf = (call: Operation): string | undefined =>
  call.def.op.endsWith('PartitionedCall') ? functionAttrsOf(call.def)[0]?.callee : undefined;

/** For each checkpoint key that a restore function reads, the argument that holds the resource which it fills. */
function restoredArguments({ nodeDef, signature }: FunctionDef): Map<string, number> {
  const nodes = new Map(nodeDef.map((node) => [node.name, node]));
  const positions = new Map(signature!.inputArg.map(({ name }, i) => [name, i]));
  const keyLists = new Map<NodeDef, string[]>();
  const producerOf = (input = ''): NodeDef | undefined => nodes.get(sourceOf(input));
  for (const node of nodeDef.filter(({ op }) => op === 'RestoreV2')) {
    const names = producerOf(node.input[1])?.attr.value?.value;
    const tensor = names?.case === 'tensor' ? tensorFromProto(names.value) : undefined;
    if (tensor?.dtype === 'string') keyLists.set(node, stringsOf(tensor).map(decodeText));
  }

  const restored = new Map<string, number>();
  for (const {
    input: [handle, first],
  } of nodeDef) {
    if (!positions.has(handle) || !first) continue;
    const value = producerOf(first)?.op === 'Identity' ? producerOf(first)!.input[0] : first;
    const key = keyLists.get(producerOf(value)!)?.[parseTensorName(value).index];
    if (key !== undefined) restored.set(key, positions.get(handle)!);
  }
  return restored;
}

/** A checkpoint key spells `.` as `..` and `/` as `.S`. */
const unescapeName = (name: string): string => name.replace(/\.[.S]/g, (escape) => (escape === '..' ? '.' : '/'));

export class ObjectGraph {
  readonly objects: readonly SavedObject[];
  #outputs: Map<number, Output> | undefined;
  readonly #children = new Map<number, Map<string, number>>();

  constructor(
    private readonly metaGraph: MetaGraphDef,
    private readonly graph: Graph,
  ) {
    this.objects = metaGraph.objectGraphDef?.nodes ?? [];
  }

  /** The tensor that stands for a variable, a table or a constant. */
  outputOf(id: number): Output | undefined {
    const kind = this.objects[id]?.kind;
    if (kind?.case === 'constant') return this.graph.operation(kind.value.operation)?.output(0);
    return (this.#outputs ??= this.#findResources()).get(id);
  }

  /** Every function that a user may call, by its shortest dotted path. */
  functions(): Map<string, SavedObject> {
    const found = new Map<string, SavedObject>();
    const paths = new Map(this.objects.length ? [[0, '']] : []);
    for (const [id, path] of paths) {
      const isResource = this.objects[id].kind.case === 'resource';
      for (const { nodeId, localName } of this.objects[id].children) {
        const child = this.objects[nodeId];
        const isPlumbing =
          localName === 'keras_api' || (isResource ? localName.startsWith('_') : !id && localName === 'signatures');
        if (!child || isPlumbing) continue;
        const { kind } = child;
        if (kind.case === 'bareConcreteFunction' || (kind.case === 'function' && kind.value.concreteFunctions.length)) {
          found.set(path + localName, child);
        } else if (kind.case !== 'function' && !paths.has(nodeId)) paths.set(nodeId, `${path}${localName}.`);
      }
    }
    return found;
  }

  /** The file does not say which node is which object. Calls do, by what they capture, and so does the restore op. */
  #findResources(): Map<number, Output> {
    const outputs = new Map<number, Output>();
    const traces = new Map(Object.entries(this.metaGraph.objectGraphDef?.concreteFunctions ?? {}));
    for (const operation of this.graph.operations) {
      const captured = traces.get(calleeOf(operation) ?? '')?.boundInputs ?? [];
      captured.forEach((id, i) => outputs.set(id, operation.inputs[operation.inputs.length - captured.length + i]));
    }
    const restore = this.graph.operation(parseTensorName(this.metaGraph.saverDef?.restoreOpName ?? '').node);
    const callee = restore && calleeOf(restore);
    if (!callee || !this.graph.library.has(callee)) return outputs;
    for (const [key, position] of restoredArguments(this.graph.library.definitionOf(callee))) {
      const id = this.ownerOf(key);
      if (id !== undefined && !outputs.has(id)) outputs.set(id, restore.inputs[position]);
    }
    return outputs;
  }

  /** A key is a path to its object, then `/.ATTRIBUTES/`. A slot's is `variable/.OPTIMIZER_SLOT/optimizer/slot`. */
  ownerOf(key: string): number | undefined {
    const [path, slotPath] = key.split(/\/?\.ATTRIBUTES\//)[0].split('/.OPTIMIZER_SLOT/');
    const id = this.#follow(path.split('/'));
    if (slotPath === undefined) return id;
    const names = slotPath.split('/');
    const name = unescapeName(names.pop()!);
    const slots = this.objects[this.#follow(names) ?? -1]?.slotVariables;
    return slots?.find((slot) => slot.originalVariableNodeId === id && slot.slotName === name)?.slotVariableNodeId;
  }

  #follow(names: readonly string[]): number | undefined {
    let id: number | undefined = 0;
    for (const name of names.filter(Boolean)) {
      if (id === undefined || !this.objects[id]) return undefined;
      if (!this.#children.has(id))
        this.#children.set(id, new Map(this.objects[id].children.map((child) => [child.localName, child.nodeId])));
      id = this.#children.get(id)!.get(unescapeName(name));
    }
    return id;
  }
}
