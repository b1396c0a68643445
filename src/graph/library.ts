import { invalidArgument, locate, notFound } from '../core/status.js';
import { canonicalAttr } from '../kernel/attrs.js';
import { findOpDef } from '../kernel/registry.js';
import { attrFromProto } from '../proto/attr-proto.js';
import { createMessage } from '../proto/codec.js';
import type { FunctionDef, FunctionDefLibrary, GradientDef, NodeDef } from '../proto/generated/messages.js';
import type { AttrValue, OpDef_ArgDef, OpDef_AttrDef } from '../proto/generated/messages.js';
import type { ArgDef, AttrDef, OpDef } from '../proto/op-def.js';
import { dtypeFromProto } from '../proto/tensor-proto.js';
import { isSameFunction } from './diff.js';
import { sourceOf } from './names.js';
import { reachableFrom } from './order.js';

const argFromProto = (arg: OpDef_ArgDef): ArgDef => ({
  name: arg.name,
  type: arg.typeAttr || arg.typeListAttr ? undefined : dtypeFromProto(arg.type),
  typeAttr: arg.typeAttr || undefined,
  numberAttr: arg.numberAttr || undefined,
  typeListAttr: arg.typeListAttr || undefined,
});

function attrDefFromProto(attr: OpDef_AttrDef): AttrDef {
  const allowed = attr.allowedValues && attrFromProto(attr.allowedValues);
  if (allowed !== undefined && !Array.isArray(allowed))
    throw invalidArgument(`the allowed values of attr '${attr.name}' are not a list`);
  const def: AttrDef = {
    name: attr.name,
    type: attr.type as AttrDef['type'],
    allowed: allowed as string[] | undefined,
    minimum: attr.hasMinimum ? Number(attr.minimum) : undefined,
    // Its value may be handed on to any attr of any op.
    exact: true,
  };
  return { ...def, default: attr.defaultValue && canonicalAttr(def, attrFromProto(attr.defaultValue)) };
}

function signatureFromProto({ signature }: FunctionDef): OpDef {
  const { name, inputArg, outputArg, attr, isStateful } = signature!;
  const [inputs, outputs] = [inputArg.map(argFromProto), outputArg.map(argFromProto)];
  const attrs = attr.map(attrDefFromProto);
  const requireAttr = (attrName: string | undefined, type: string): void => {
    if (attrName && !attrs.some((def) => def.name === attrName && def.type === type))
      throw invalidArgument(`an argument needs the ${type} attr '${attrName}', which is not declared`);
  };
  for (const arg of [...inputs, ...outputs]) {
    requireAttr(arg.typeAttr, 'type');
    requireAttr(arg.numberAttr, 'int');
    requireAttr(arg.typeListAttr, 'list(type)');
  }
  return { name, inputs, outputs, attrs, stateful: isStateful };
}

export const functionNameOf = (definition: FunctionDef): string => definition.signature?.name ?? '';

/** A function's input names a node as `^node` or `node:output:0`, and an argument as `arg` or `arg:0`. */
export const namesNode = (input: string): boolean => /^\^|^[^:]*:\D/.test(input);

/** A graph's functions. They stay protobuf messages until they are needed. */
export class FunctionLibrary {
  readonly #definitions = new Map<string, FunctionDef>();
  readonly #gradients = new Map<string, GradientDef>();
  readonly #signatures = new Map<string, OpDef>();
  readonly #runningNodes = new Map<string, readonly NodeDef[]>();

  get definitions(): FunctionDef[] {
    return [...this.#definitions.values()];
  }

  has(name: string): boolean {
    return this.#definitions.has(name);
  }

  definitionOf(name: string): FunctionDef {
    const definition = this.#definitions.get(name);
    if (!definition) throw notFound(`the graph has no function '${name}'`);
    return definition;
  }

  /** The function that was registered as the gradient of another. */
  gradientOf(name: string): string | undefined {
    return this.#gradients.get(name)?.gradientFunc;
  }

  signatureOf(name: string): OpDef {
    if (!this.#signatures.has(name)) {
      const definition = this.definitionOf(name);
      try {
        this.#signatures.set(name, signatureFromProto(definition));
      } catch (error) {
        throw locate(error, `function '${name}'`);
      }
    }
    return this.#signatures.get(name)!;
  }

  /** The signature of a node's op, which may be a function. */
  findOpDef(type: string): OpDef | undefined {
    return this.has(type) ? this.signatureOf(type) : findOpDef(type);
  }

  /** Adds all of `definitions` or none. One that is there already may be added again. */
  add(definitions: readonly FunctionDef[], gradients: readonly GradientDef[] = []): void {
    this.addFor(definitions, gradients, () => {});
  }

  /** As `add`, but they are taken out again if `use` throws. */
  addFor<T>(definitions: readonly FunctionDef[], gradients: readonly GradientDef[], use: () => T): T {
    const added = new Map<string, FunctionDef>();
    for (const definition of definitions) {
      const name = functionNameOf(definition);
      if (!name) throw invalidArgument('a function has no name');
      if (findOpDef(name)) throw invalidArgument(`function '${name}' has the name of an op`);
      const existing = this.#definitions.get(name) ?? added.get(name);
      if (!existing) added.set(name, definition);
      else if (!isSameFunction(existing, definition))
        throw invalidArgument(`the graph already has a different function named '${name}'`);
    }
    const addedGradients = gradients.filter(({ functionName }) => !this.#gradients.has(functionName));
    for (const [name, definition] of added) this.#definitions.set(name, definition);
    for (const gradient of addedGradients) this.#gradients.set(gradient.functionName, gradient);
    try {
      return use();
    } catch (error) {
      for (const name of added.keys()) {
        this.#definitions.delete(name);
        this.#signatures.delete(name);
        this.#runningNodes.delete(name);
      }
      for (const { functionName } of addedGradients) this.#gradients.delete(functionName);
      throw error;
    }
  }

  /** What a call runs: the nodes that its results and control outputs need, and those that are stateful. */
  runningNodesOf(name: string): readonly NodeDef[] {
    if (!this.#runningNodes.has(name)) this.#runningNodes.set(name, this.#prune(this.definitionOf(name)));
    return this.#runningNodes.get(name)!;
  }

  #prune({ nodeDef, ret, controlRet, signature }: FunctionDef): NodeDef[] {
    const byName = new Map(nodeDef.map((node) => [node.name, node]));
    if (byName.size < nodeDef.length) throw invalidArgument(`function '${signature!.name}' repeats a node's name`);
    const nodesOf = (inputs: string[]): NodeDef[] =>
      inputs
        .filter(namesNode)
        .map((input) => byName.get(sourceOf(input)))
        .filter((node) => node !== undefined);
    const controlOutputs = Object.values(controlRet).map((name) => `^${name}`);
    // An op that we never heard of may have effects, unless the function lists those as its control outputs.
    const unknownIsStateful = signature!.isStateful && !controlOutputs.length;
    const isStateful = ({ op }: NodeDef): boolean => {
      if (this.has(op)) return this.definitionOf(op).signature!.isStateful;
      const def = findOpDef(op);
      return def ? def.stateful === true : unknownIsStateful;
    };
    const roots = [...nodesOf([...Object.values(ret), ...controlOutputs]), ...nodeDef.filter(isStateful)];
    const running = reachableFrom(roots, (node) => nodesOf(node.input));
    return nodeDef.filter((node) => running.has(node));
  }

  toProto(): FunctionDefLibrary {
    return createMessage('FunctionDefLibrary', { function: this.definitions, gradient: [...this.#gradients.values()] });
  }
}

/** The functions that the attrs of `node` name, each with the attr that names it. */
export function functionAttrsOf(node: NodeDef): { attr: string; callee: string }[] {
  const found: { attr: string; callee: string }[] = [];
  const pending: [string, AttrValue][] = [];
  for (const name of Object.keys(node.attr)) {
    const kind = node.attr[name].value.case;
    if ((kind === 'func' || kind === 'list') && !name.startsWith('_')) pending.push([name, node.attr[name]]);
  }
  for (const [attr, { value }] of pending) {
    if (value.case !== 'func' && value.case !== 'list') continue;
    for (const func of value.case === 'func' ? [value.value] : value.value.func) {
      found.push({ attr, callee: func.name });
      for (const [name, inner] of Object.entries(func.attr)) if (!name.startsWith('_')) pending.push(['', inner]);
    }
  }
  return found;
}
