// What a SignatureDef says: which tensors of the graph stand for which inputs and outputs.
import { sortedEntries } from '../core/records.js';
import type { TensorSpec } from '../core/shape.js';
import { dataLoss, locate, StatusError } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { MetaGraphDef, SavedConcreteFunction, SignatureDef, TensorInfo } from '../proto/generated/messages.js';
import { dtypeFromProto, shapeFromProto, tensorFromProto } from '../proto/tensor-proto.js';
import { leavesOf, partsOf, sparseParts, structureOf, type Leaf } from './structure.js';

export interface SignaturePort {
  readonly key: string;
  /** The name of its tensor in the graph. */
  readonly tensor: string;
  readonly spec: TensorSpec;
  /** TensorFlow's own name for a part of a sparse or ragged input, such as `words_1`. */
  readonly alias?: string;
  readonly fallback?: Tensor;
}

export interface SignatureLayout {
  readonly name: string;
  readonly inputs: readonly SignaturePort[];
  readonly outputs: readonly SignaturePort[];
  /** Ops that are listed among the outputs, and run for their effect. */
  readonly targets: readonly string[];
}

export const INIT_SIGNATURE = '__saved_model_init_op';
const TRAIN_SIGNATURE = '__saved_model_train_op';

const withIndex = (name: string): string => (/:\d+$/.test(name) ? name : `${name}:0`);

function portsOf(key: string, info: TensorInfo): SignaturePort[] {
  const { encoding } = info;
  if (encoding.case === 'compositeTensor') {
    const { typeSpec, components } = encoding.value;
    const parts = typeSpec && partsOf(typeSpec);
    return components.flatMap((component, i) => portsOf(`${key}.${parts?.[i]?.[0] ?? i}`, component));
  }
  // Old exporters leave the shape out where they do not know it.
  const spec = { dtype: dtypeFromProto(info.dtype), shape: info.tensorShape ? shapeFromProto(info.tensorShape) : null };
  if (encoding.case === 'name') return [{ key, tensor: withIndex(encoding.value), spec }];
  if (!encoding.case) throw dataLoss(`'${key}' names no tensor`);
  const { indicesTensorName, valuesTensorName, denseShapeTensorName } = encoding.value;
  const tensors = [indicesTensorName, valuesTensorName, denseShapeTensorName].map(withIndex);
  return sparseParts(spec.dtype, spec.shape).map(([part, partSpec], i) => ({
    key: `${key}.${part}`,
    tensor: tensors[i],
    spec: partSpec,
  }));
}

/**
 * What Python knew of a trace. One that was exported directly has no record, but saving traces its function again,
 * and that twin has the same name, up to its number, and the same arguments.
 */
function savedTraceOf({ objectGraphDef, graphDef }: MetaGraphDef, name: string): SavedConcreteFunction | undefined {
  const saved = new Map(Object.entries(objectGraphDef!.concreteFunctions));
  const signatures = graphDef!.library!.function.flatMap(({ signature }) => signature ?? []);
  const outlineOf = ({ name, inputArg }: (typeof signatures)[number]): string =>
    JSON.stringify([name.replace(/\d+$/, ''), inputArg.map((arg) => [arg.name, arg.type])]);
  const own = signatures.find((signature) => signature.name === name);
  if (saved.has(name) || !own) return saved.get(name);
  const twins = signatures.filter((other) => saved.has(other.name) && outlineOf(other) === outlineOf(own));
  return twins.length === 1 ? saved.get(twins[0].name) : undefined;
}

/** The signature's keys in the order of the Python function's flat arguments, each with what that argument is. */
function tracedArguments(metaGraph: MetaGraphDef, name: string): [string, Leaf][] {
  const { objectGraphDef, graphDef } = metaGraph;
  const childOf = (id: number | undefined, child: string): number | undefined =>
    objectGraphDef?.nodes[id ?? -1]?.children.find(({ localName }) => localName === child)?.nodeId;
  const wrapper = objectGraphDef?.nodes[childOf(childOf(0, 'signatures'), name) ?? -1]?.kind;
  if (wrapper?.case !== 'bareConcreteFunction') return [];
  const { concreteFunctionName, argumentKeywords } = wrapper.value;
  const def = graphDef?.library?.function.find(({ signature }) => signature?.name === concreteFunctionName);
  const call = def?.nodeDef.find(({ op }) => op.endsWith('PartitionedCall'));
  const callee = call?.attr.f?.value;
  if (!def || !call || callee?.case !== 'func') return [];
  const keyOf = (input: string): string =>
    argumentKeywords[def.signature!.inputArg.findIndex((arg) => arg.name === input)];
  try {
    const traced = savedTraceOf(metaGraph, callee.value.name)?.canonicalizedInputSignature;
    return leavesOf(structureOf(traced)).map((leaf, i) => [keyOf(call.input[i]), leaf]);
  } catch (error) {
    if (error instanceof StatusError && error.code === 'UNIMPLEMENTED') return [];
    throw error;
  }
}

/** TensorFlow 2 spreads a ragged input `words` over `words` and `words_1`; only its function knows that they belong together. */
function nameParts(inputs: readonly SignaturePort[], traced: readonly (readonly [string, Leaf])[]): SignaturePort[] {
  return inputs.map((port) => {
    const at = traced.findIndex(([key]) => key === port.key);
    const part = traced[at]?.[1].part;
    return part ? { ...port, key: `${traced[at - part.index][0]}.${part.name}`, alias: port.key } : port;
  });
}

function layoutOf(metaGraph: MetaGraphDef, name: string, def: SignatureDef): SignatureLayout {
  const defaults = new Map(Object.entries(def.defaults));
  const inputs = sortedEntries(def.inputs)
    .flatMap(([key, info]) => portsOf(key, info))
    .map((port) => (defaults.has(port.key) ? { ...port, fallback: tensorFromProto(defaults.get(port.key)!) } : port));
  const outputs = sortedEntries(def.outputs);
  const opOf = ({ dtype, encoding }: TensorInfo): string[] =>
    !dtype && encoding.case === 'name' ? [encoding.value] : [];
  return {
    name,
    inputs: nameParts(inputs, tracedArguments(metaGraph, name)),
    outputs: outputs.flatMap(([key, info]) => (opOf(info).length ? [] : portsOf(key, info))),
    targets: outputs.flatMap(([, info]) => opOf(info)),
  };
}

export function signatureLayouts(metaGraph: MetaGraphDef): SignatureLayout[] {
  return sortedEntries(metaGraph.signatureDef)
    .filter(([name]) => name !== INIT_SIGNATURE && name !== TRAIN_SIGNATURE)
    .map(([name, def]) => {
      try {
        return layoutOf(metaGraph, name, def);
      } catch (error) {
        throw locate(error, `signature '${name}'`);
      }
    });
}
