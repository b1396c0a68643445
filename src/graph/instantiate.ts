// From a FunctionDef and its attrs to a body.
import { chargeHeap } from '../core/meter.js';
import { ownValue } from '../core/records.js';
import { invalidArgument, locate } from '../core/status.js';
import { byteString } from '../core/text.js';
import { completeAttrs, lengthOf, portsOf } from '../kernel/signature.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { attrsToProto } from '../proto/attr-proto.js';
import { encodeMessage } from '../proto/codec.js';
import type { ArgDef, Attrs, FunctionAttr, OpDef } from '../proto/op-def.js';
import { asCall, assembleBody, bindNode, bodyNode, parameterNode } from './binding.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from './body.js';
import { namesNode, type FunctionLibrary } from './library.js';
import { requireOps } from './missing-ops.js';

/** Where the tensors of the argument `name` lie among the flat ones. */
function spanOf(args: readonly ArgDef[], attrs: Attrs, name: string): { start: number; length: number } | undefined {
  let start = 0;
  for (const arg of args) {
    const length = lengthOf(arg, attrs);
    if (arg.name === name) return { start, length };
    start += length;
  }
  return undefined;
}

/** The names that a function's nodes and results can refer to. */
class Scope {
  readonly parameters: BodyNode[];
  readonly #arguments = new Map<string, Edge[]>();
  /** A call keeps its function's signature here, since that names its outputs. */
  readonly #nodes = new Map<string, { node: BodyNode; declared: BoundOp }>();

  constructor(signature: OpDef, attrs: Attrs) {
    for (const { name } of signature.inputs) this.#arguments.set(name, []);
    this.parameters = portsOf(signature.inputs, attrs).map(({ arg, dtype }, index) => {
      const node = parameterNode(arg.name, dtype, index);
      this.#arguments.get(arg.name)!.push({ node, index: 0 });
      return node;
    });
  }

  declare(node: BodyNode, declared: BoundOp): void {
    this.#nodes.set(node.name, { node, declared });
  }

  /** Arguments are there before anything runs, so an edge from one orders nothing. */
  controlInput(name: string): BodyNode[] {
    const found = this.#nodes.get(name);
    if (!found && !this.#arguments.has(name)) throw invalidArgument(`there is no node '${name}'`);
    return found ? [found.node] : [];
  }

  /** A name without an index stands for a whole list. */
  edges(input: string): Edge[] {
    const parts = input.split(':');
    const edges = namesNode(input) ? this.#outputs(parts[0], parts[1], parts[2]) : this.#argument(parts[0], parts[1]);
    if (!edges) throw invalidArgument(`there is no tensor '${input}'`);
    return edges;
  }

  #argument(name: string, position: string | undefined): Edge[] | undefined {
    const edges = this.#arguments.get(name);
    if (position === undefined) return edges;
    const edge = edges?.[Number(position)];
    return edge && [edge];
  }

  #outputs(name: string, output: string, position: string | undefined): Edge[] | undefined {
    const found = this.#nodes.get(name);
    const span = found && spanOf(found.declared.def.outputs, found.declared.attrs, output);
    if (!span) return undefined;
    const edge = (offset: number): Edge => ({ node: found.node, index: span.start + offset });
    if (position === undefined) return Array.from({ length: span.length }, (_, offset) => edge(offset));
    return /^\d+$/.test(position) && Number(position) < span.length ? [edge(Number(position))] : undefined;
  }
}

function resultsOf(scope: Scope, arg: ArgDef, source: string | undefined, attrs: Attrs): Edge[] {
  if (source === undefined) throw invalidArgument(`nothing gives the result '${arg.name}'`);
  const edges = scope.edges(source);
  const [found, wanted] = [edges.map(dtypeOfEdge), portsOf([arg], attrs).map((port) => port.dtype)].map(String);
  if (found !== wanted) throw invalidArgument(`result '${arg.name}' must be ${wanted}, but '${source}' is ${found}`);
  return edges;
}

function buildBody(library: FunctionLibrary, signature: OpDef, attrs: Attrs): Body {
  const { ret, controlRet } = library.definitionOf(signature.name);
  const definitions = library.runningNodesOf(signature.name);
  const scope = new Scope(signature, attrs);
  const placeholders = signature.attrs.length ? attrs : undefined;
  const nodes = definitions.map((definition) => {
    const declared = bindNode(definition, library.findOpDef(definition.op)!, placeholders);
    const node = bodyNode(library.has(definition.op) ? asCall(declared) : declared, definition.device);
    scope.declare(node, declared);
    return node;
  });
  nodes.forEach((node, i) => {
    for (const input of definitions[i].input) {
      if (input.startsWith('^')) node.controlInputs.push(...scope.controlInput(input.slice(1)));
      else for (const edge of scope.edges(input)) node.inputs.push(edge);
    }
  });
  for (const name of Object.values(controlRet)) scope.controlInput(name);
  const results = signature.outputs.flatMap((arg) => resultsOf(scope, arg, ownValue(ret, arg.name), attrs));
  return assembleBody(signature.name, scope.parameters, nodes, results);
}

/** A new body, with state of its own. It fails if the function is sure to need an op that Millrace lacks. */
export function instantiate(library: FunctionLibrary, callee: FunctionAttr): Body {
  const signature = library.signatureOf(callee.name);
  const nodes = library.runningNodesOf(callee.name);
  requireOps(library, nodes);
  chargeHeap(nodes.length, 'step');
  try {
    return buildBody(library, signature, completeAttrs(signature, callee.attrs));
  } catch (error) {
    throw locate(error, `function '${callee.name}'`);
  }
}

/** Equal for two uses of a function just where they make the same instance. */
export function instanceKey(library: FunctionLibrary, { name, attrs }: FunctionAttr): string {
  const signature = library.signatureOf(name);
  if (!signature.attrs.length) return `${name}()`;
  try {
    const attrDefsOf = (callee: string): OpDef['attrs'] => library.findOpDef(callee)?.attrs ?? [];
    const attr = attrsToProto(completeAttrs(signature, attrs), signature.attrs, attrDefsOf);
    return byteString(encodeMessage('NameAttrList', { name, attr }));
  } catch (error) {
    throw locate(error, `function '${name}'`);
  }
}
