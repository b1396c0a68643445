// A function for each op. Only their types are generated: at run time each reads its signature when first called.
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { computes, implementedOps } from '../kernel/registry.js';
/** @internal */
import '../ops/index.js';
import type { ArgDef, OpDef } from '../proto/op-def.js';
import { bindOp, type GivenAttrs } from './bind.js';
import { applyOp } from './dispatch.js';
import { areTensors, requireOpDef, resolveInputs, type Input } from './execute.js';
import type { Ops } from './generated/ops.js';
import { camelCase, lowerLeading } from './op-names.js';
import { isLiteral } from './variable.js';

const isList = (arg: ArgDef): boolean => Boolean(arg.numberAttr ?? arg.typeListAttr);

/** Between the arguments and results of a function of `ops`, and an op's flat inputs and outputs. */
class OpFunction {
  readonly #attrNames: ReadonlyMap<string, string>;
  readonly #hasListInput: boolean;
  readonly #hasOneOutput: boolean;

  constructor(readonly def: OpDef) {
    this.#attrNames = new Map(def.attrs.map(({ name }) => [camelCase(name), name]));
    this.#hasListInput = def.inputs.some(isList);
    this.#hasOneOutput = def.outputs.length === 1 && !isList(def.outputs[0]);
  }

  call(args: unknown[]): unknown {
    const { def } = this;
    const isPlain = args.length === def.inputs.length && !this.#hasListInput && areTensors(args);
    const [inputs, attrs] = isPlain ? [args] : this.#flatten(args);
    const outputs = applyOp(def.name, inputs, attrs);
    if (this.#hasOneOutput) return outputs[0];
    if (def.outputs.length < 2) return def.outputs.length ? outputs : undefined;
    const ports = bindOp(def.name, inputs, attrs).outputs;
    return Object.fromEntries(
      def.outputs.map((arg) => {
        const tensors = outputs.filter((_, i) => ports[i].arg === arg);
        return [camelCase(arg.name), isList(arg) ? tensors : tensors[0]];
      }),
    );
  }

  #flatten(args: readonly unknown[]): [readonly Tensor[], GivenAttrs] {
    const { def } = this;
    try {
      const attrs = this.#attrsOf(args);
      const groups = def.inputs.map((arg, i) => {
        if (!isList(arg)) return [args[i]];
        if (!Array.isArray(args[i])) throw invalidArgument(`input '${arg.name}' must be an array of tensors`);
        return args[i] as unknown[];
      });
      const lengths = groups.map((group) => group.length);
      const flat = ([] as unknown[]).concat(...groups) as Input[];
      const inputs = areTensors(flat) ? flat : resolveInputs(def, flat, attrs, lengths);
      if (this.#hasListInput) setListAttrs(def, attrs, lengths, inputs);
      return [inputs, attrs];
    } catch (error) {
      throw locate(error, def.name);
    }
  }

  #attrsOf(args: readonly unknown[]): Record<string, unknown> {
    const { inputs } = this.def;
    const given = args[inputs.length] === undefined ? {} : args[inputs.length];
    const isObject = typeof given === 'object' && given !== null && !Array.isArray(given) && isLiteral(given);
    if (args.length < inputs.length || args.length > inputs.length + 1 || !isObject) {
      const names = inputs.map((arg) => camelCase(arg.name));
      throw invalidArgument(`the arguments are (${[...names, '{ attrs }'].join(', ')})`);
    }
    const attrs: Record<string, unknown> = {};
    for (const [key, value] of Object.entries(given)) {
      const name = this.#attrNames.get(key) ?? this.def.attrs.find((attr) => attr.name === key)?.name;
      if (!name) {
        throw invalidArgument(
          `there is no attr '${key}'; the attrs are: ${[...this.#attrNames.keys()].join(', ') || 'none'}`,
        );
      }
      attrs[name] = value;
    }
    return attrs;
  }
}

/** Says where each list ends, which flat inputs alone may not. */
function setListAttrs(
  def: OpDef,
  attrs: Record<string, unknown>,
  lengths: readonly number[],
  inputs: readonly Tensor[],
): void {
  let at = 0;
  def.inputs.forEach(({ name, numberAttr, typeListAttr }, i) => {
    const dtypes = inputs.slice(at, (at += lengths[i])).map((input) => input.dtype);
    if (!numberAttr && !typeListAttr) return;
    const wanted = numberAttr
      ? (attrs[numberAttr] ??= lengths[i])
      : ((attrs[typeListAttr!] ??= dtypes) as unknown[]).length;
    if (wanted !== lengths[i]) {
      throw invalidArgument(`input '${name}' must be a list of ${String(wanted)} tensors, not ${lengths[i]}`);
    }
  });
}

function functionOf(type: string): (...args: unknown[]) => unknown {
  let op: OpFunction | undefined;
  return (...args) => (op ??= new OpFunction(requireOpDef(type))).call(args);
}

/** The ops that can run outside a graph. */
export const eagerOpNames = (): string[] => implementedOps().filter((type) => !type.startsWith('_') && computes(type));

/** `Object.fromEntries` would make a hidden class for each op, which takes milliseconds of every start. */
function functionsByName(): Record<string, unknown> {
  const functions: Record<string, unknown> = {};
  for (const type of eagerOpNames()) functions[lowerLeading(type)] = functionOf(type);
  return functions;
}

/** A function for each op: its inputs, then an object of attrs. Several outputs come by name. */
export const ops = Object.freeze(functionsByName()) as unknown as Ops;
