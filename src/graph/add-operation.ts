// Builds one operation from what a person wrote.
import type { DType } from '../core/dtype.js';
import { toTensor, type TensorLike } from '../core/literal.js';
import { invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { canonicalAttr } from '../kernel/attrs.js';
import { BoundOp } from '../kernel/bound-op.js';
import { demandedDTypes, placesOf } from '../kernel/literal-inputs.js';
import { checkAttrNames, completeAttrs, inputLengths } from '../kernel/signature.js';
import { attrsToProto } from '../proto/attr-proto.js';
import { createMessage } from '../proto/codec.js';
import type { AttrValue, NodeDef } from '../proto/generated/messages.js';
import { attrKindOf, type Attr, type AttrDef, type FunctionAttr, type OpDef } from '../proto/op-def.js';
import type { Graph } from './graph.js';
import type { FunctionLibrary } from './library.js';
import { CONTROL, describeNode, formatTensorName, UniqueNames } from './names.js';
import { Output, type Operation } from './operation.js';
import { GraphFunction } from './to-function.js';

/** A tensor or a literal becomes a `Const`. */
export type GraphInput = Output | TensorLike;

export interface OperationOptions {
  /** By default the op's own name, with a number where that is taken. */
  readonly name?: string;
  readonly device?: string;
  /** Operations that must run first. */
  readonly controlInputs?: readonly Operation[];
}

type GivenAttrs = Readonly<Record<string, unknown>>;

/** An operation that is checked, and not yet in its graph. */
export interface Draft {
  readonly def: NodeDef;
  readonly op: BoundOp;
}

/** The functions that `attrs` hold, which the graph will need. */
export function functionsIn(attrs: GivenAttrs): GraphFunction[] {
  return Object.values(attrs)
    .flat()
    .filter((value) => value instanceof GraphFunction);
}

/** An annotation such as `_class` has no definition, so its value has to tell its type. */
function annotationDef(name: string, value: unknown): AttrDef {
  if (name === '_output_shapes') return { name, type: 'list(shape)' };
  const [item] = [value].flat();
  const kind =
    typeof item === 'boolean' ? 'bool' : typeof item === 'number' || typeof item === 'bigint' ? 'int' : 'string';
  return { name, type: Array.isArray(value) ? `list(${kind})` : kind, exact: true };
}

function encodeAttrs(library: FunctionLibrary, { def, attrs }: BoundOp, given: GivenAttrs): Record<string, AttrValue> {
  const annotations = Object.keys(given)
    .filter((name) => name.startsWith('_'))
    .map((name) => annotationDef(name, given[name]));
  const values: Record<string, Attr> = { ...attrs };
  for (const annotation of annotations) values[annotation.name] = canonicalAttr(annotation, given[annotation.name]);
  return attrsToProto(values, [...def.attrs, ...annotations], (callee) => library.findOpDef(callee)?.attrs ?? []);
}

/** A function's own attrs can be written only by its signature. */
function checkCalleeAttrs(library: FunctionLibrary, { def, attrs }: BoundOp): void {
  for (const attr of def.attrs.filter((candidate) => attrKindOf(candidate) === 'func')) {
    for (const { name, attrs: given } of [attrs[attr.name]].flat() as FunctionAttr[]) {
      if (!Object.keys(given).length) continue;
      const signature = library.findOpDef(name) ?? library.signatureOf(name);
      checkAttrNames(signature, given);
      completeAttrs(signature, given);
    }
  }
}

function constantDraft(library: FunctionLibrary, name: string, value: Tensor): Draft {
  const op = BoundOp.of('Const', [], { value, dtype: value.dtype }, name);
  return { op, def: createMessage('NodeDef', { name, op: 'Const', attr: encodeAttrs(library, op, {}) }) };
}

/** Each input as an output of the graph, or as a tensor of the dtype that its place demands. */
function resolveInputs(
  graph: Graph,
  def: OpDef,
  inputs: readonly GraphInput[],
  attrs: GivenAttrs,
): (Output | Tensor)[] {
  const places = placesOf(def, inputLengths(def, attrs, inputs.length), inputs.length);
  const dtypeOf = (input: unknown): DType | undefined =>
    input instanceof Output || input instanceof Tensor ? input.dtype : undefined;
  const dtypes = demandedDTypes(def, places, inputs, attrs, dtypeOf);
  return Array.from(inputs, (input, i) => {
    if (input instanceof Output) graph.requireOutput(input, `input ${i}`);
    try {
      return input instanceof Output || input instanceof Tensor ? input : toTensor(input, dtypes[i]);
    } catch (error) {
      throw locate(error, `input ${i}`);
    }
  });
}

/** The operation comes last, after the constants that stand for its literal inputs. */
export function draftOperation(
  graph: Graph,
  type: string,
  inputs: readonly GraphInput[],
  attrs: GivenAttrs,
  { name, device = '', controlInputs = [] }: OperationOptions & { readonly name: string },
): Draft[] {
  const { library } = graph;
  const def = library.findOpDef(type);
  if (!def) throw invalidArgument(`there is no op or function named '${type}'`);
  if (typeof name !== 'string' || !/^[^:^][^:]*$/.test(name))
    throw invalidArgument(`'${String(name)}' cannot name a node: it must not be empty, hold ':' or start with '^'`);
  try {
    if (typeof device !== 'string') throw invalidArgument('device must be a string');
    if (!Array.isArray(inputs) || !Array.isArray(controlInputs))
      throw invalidArgument('inputs and controlInputs must be arrays');
    for (const source of controlInputs) graph.requireOperation(source, 'a control input');
    checkAttrNames(def, attrs);
    const resolved = resolveInputs(graph, def, inputs, attrs);
    const inputTypes = resolved.map((input) => input.dtype);
    const op = new BoundOp(def, completeAttrs(def, attrs, inputTypes), name);
    checkCalleeAttrs(library, op);

    const names = new UniqueNames((candidate) => graph.operation(candidate) !== null);
    const drafts: Draft[] = [];
    const input = resolved.map((source, i) => {
      if (source instanceof Output) return formatTensorName({ node: source.operation.name, index: source.index });
      drafts.push(constantDraft(library, names.from(`${name}/input${i}`), source));
      return drafts.at(-1)!.def.name;
    });
    for (const source of new Set<Operation>(controlInputs))
      input.push(formatTensorName({ node: source.name, index: CONTROL }));
    const attr = encodeAttrs(library, op, attrs);
    return [...drafts, { op, def: createMessage('NodeDef', { name, op: type, input, device, attr }) }];
  } catch (error) {
    throw locate(error, describeNode(name, type));
  }
}
