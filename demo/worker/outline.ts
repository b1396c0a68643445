// The ops through which a signature's data flows, with calls opened and weights folded into their users.
import type { SavedModel } from 'millrace';
import type { FunctionDef, MetaGraphDef, NodeDef, TensorInfo } from '../../dist/proto/generated/messages.js';
import type { GraphNode } from '../jobs.js';

export interface OutlineNode extends GraphNode {
  readonly inputs: readonly OutlineNode[];
}

/** What a tensor is made from: nodes that are drawn, and whether variables too. */
interface Origin {
  readonly nodes: readonly OutlineNode[];
  readonly hasWeights: boolean;
}

const CONSTANT: Origin = { nodes: [], hasWeights: false };
const VARIABLE = /^(VarHandleOp|Variable|VariableV2)$/;
const MAX_CALL_DEPTH = 32;

const tensorsOf = ({ encoding }: TensorInfo): string[] => {
  if (encoding.case === 'name') return [encoding.value];
  if (encoding.case === 'compositeTensor') return encoding.value.components.flatMap(tensorsOf);
  const parts = encoding.value;
  return parts ? [parts.indicesTensorName, parts.valuesTensorName, parts.denseShapeTensorName] : [];
};

const nodeNameOf = (tensor: string): string => tensor.split(':')[0];
const dataInputsOf = ({ input }: NodeDef): string[] => input.filter((name) => !name.startsWith('^'));

/** The nodes that `tensors` need, each after its inputs. */
function inOrder(
  nodes: readonly NodeDef[],
  tensors: readonly string[],
  given: ReadonlyMap<string, unknown>,
): NodeDef[] {
  const unseen = new Map(nodes.filter(({ name }) => !given.has(name)).map((node) => [node.name, node]));
  const ordered: NodeDef[] = [];
  for (const stack: (string | NodeDef)[] = [...tensors]; stack.length;) {
    const top = stack.pop()!;
    const node = typeof top === 'string' && unseen.get(nodeNameOf(top));
    if (typeof top !== 'string') ordered.push(top);
    else if (node && unseen.delete(node.name)) stack.push(node, ...dataInputsOf(node));
  }
  return ordered;
}

class Outline {
  readonly nodes: OutlineNode[] = [];

  constructor(private readonly functions: ReadonlyMap<string, FunctionDef>) {}

  add(node: GraphNode, origins: readonly Origin[]): Origin {
    const added = { ...node, inputs: [...new Set(origins.flatMap(({ nodes }) => nodes))] };
    this.nodes.push(added);
    return { nodes: [added], hasWeights: false };
  }

  /** `known` has the origins of the scope's arguments. */
  trace(nodes: readonly NodeDef[], tensors: readonly string[], known: Map<string, Origin[]>, depth = 0): Origin[] {
    const originOf = (tensor: string): Origin => {
      const outputs = known.get(nodeNameOf(tensor)) ?? [];
      return outputs[Number(/:(\d+)$/.exec(tensor)?.[1] ?? 0)] ?? outputs[0] ?? CONSTANT;
    };
    for (const node of inOrder(nodes, tensors, known))
      known.set(node.name, this.#outputsOf(node, dataInputsOf(node).map(originOf), depth));
    return tensors.map(originOf);
  }

  #outputsOf({ op, name, attr }: NodeDef, origins: Origin[], depth: number): Origin[] {
    const called = op.endsWith('PartitionedCall') ? attr.f?.value : undefined;
    const callee = this.functions.get(called?.case === 'func' ? called.value.name : op);
    if (callee?.signature && depth < MAX_CALL_DEPTH) {
      const { inputArg, outputArg } = callee.signature;
      const known = new Map(inputArg.map((arg, index) => [arg.name, [origins[index] ?? CONSTANT]]));
      return this.trace(
        callee.nodeDef,
        outputArg.map((arg) => callee.ret[arg.name] ?? ''),
        known,
        depth + 1,
      );
    }
    if (op === 'Identity' || op === 'IdentityN') return origins;
    const hasWeights = VARIABLE.test(op) || origins.some((origin) => origin.hasWeights);
    if (!origins.some(({ nodes }) => nodes.length)) return [{ nodes: [], hasWeights }];
    return [this.add({ type: op, name, role: hasWeights ? 'weighted' : 'plain' }, origins)];
  }
}

export function outlineOf(model: SavedModel, signature: string): OutlineNode[] {
  // The bodies of functions are not part of the public API.
  const { graphDef, signatureDef } = (model as unknown as { source: { metaGraph: MetaGraphDef } }).source.metaGraph;
  const { inputs, outputs } = signatureDef[signature];
  const outline = new Outline(new Map(graphDef?.library?.function.map((f) => [f.signature?.name ?? '', f])));
  const known = new Map<string, Origin[]>();
  for (const [name, info] of Object.entries(inputs)) {
    const origin = outline.add({ type: 'Input', name, role: 'input' }, []);
    for (const tensor of tensorsOf(info)) known.set(nodeNameOf(tensor), [origin]);
  }
  for (const [name, info] of Object.entries(outputs))
    outline.add({ type: 'Output', name, role: 'output' }, outline.trace(graphDef?.node ?? [], tensorsOf(info), known));
  return outline.nodes;
}
