// A case is a short program: the steps that make an op's resources, the op itself, and steps that read what it left.
import { isComplex } from '../../../dist/core/dtype.js';
import { formatSpec } from '../../../dist/core/shape.js';
import { Tensor } from '../../../dist/index.js';
import { findOpDef } from '../../../dist/kernel/registry.js';

export const isList = (arg) => Boolean(arg.numberAttr ?? arg.typeListAttr);

export class Program {
  /** Each has `args`, a list of inputs for each argument. An input is a tensor or an earlier `{ step, index }`. */
  steps = [];
  /** The step that the case is about. */
  subject;

  constructor(op) {
    this.op = op;
  }

  /** Gives the first two outputs. `fetch` lists those that a graph fetches; by default all, from the subject on. */
  add(op, args = [], attrs = {}, fetch = undefined) {
    const def = findOpDef(op);
    const step = { op, def, args: args.map((arg) => [arg].flat()), attrs: { ...attrs }, fetch };
    if (op === this.op) this.subject = step;
    if (!this.subject) step.fetch ??= [];
    this.steps.push(step);
    return [0, 1].map((index) => ({ step, index }));
  }

  /** The place of each input that is a tensor, in `steps`. */
  slots(steps = this.steps) {
    return steps.flatMap((step) =>
      step.args.flatMap((list, i) =>
        list.flatMap((input, at) => (input instanceof Tensor ? [{ step, arg: step.def.inputs[i], list, at }] : [])),
      ),
    );
  }

  toString() {
    const show = (input) =>
      input instanceof Tensor ? showTensor(input) : `$${this.steps.indexOf(input.step)}:${input.index}`;
    const lines = this.steps.map(({ op, args, attrs }, i) => {
      const settings = Object.entries(attrs).map(([name, value]) => `${name}=${showAttr(value)}`);
      return `$${i} = ${op}(${[...args.map((list) => list.map(show).join(' & ')), ...settings].join(', ')})`;
    });
    return lines.join('\n');
  }
}

function showTensor(tensor) {
  if (tensor.dtype === 'variant' || tensor.dtype === 'resource') return formatSpec(tensor);
  const shown = tensor.dtype === 'string' ? tensor.elements : tensor.data();
  const show = (item) =>
    item instanceof Uint8Array ? JSON.stringify(Buffer.from(item).toString('latin1', 0, 30)) : item;
  const values = Array.from(shown.slice(0, isComplex(tensor.dtype) ? 4 : 10), show);
  return `${formatSpec(tensor)} {${values.join(' ')}}`;
}

function showAttr(value) {
  if (Array.isArray(value)) return `[${value.slice(0, 16).map(showAttr)}]`;
  return value instanceof Tensor ? showTensor(value) : String(value?.name ?? value).slice(0, 60);
}

/** The step's own attrs, and those that its inputs imply. */
function attrsOf({ def, attrs }, args) {
  const all = { ...attrs };
  def.inputs.forEach(({ numberAttr, typeListAttr, typeAttr }, i) => {
    if (numberAttr) all[numberAttr] = args[i].length;
    if (typeListAttr) all[typeListAttr] = args[i].map((input) => input.dtype);
    if (typeAttr && args[i].length) all[typeAttr] = args[i][0].dtype;
  });
  return all;
}

/**
 * Calls `apply(step, inputs, attrs)` on each step in order, with tensors as `lift` gives them. Gives each step's outputs.
 * A step that wants an output which a changed step no longer has is left out.
 */
export function interpret(program, apply, lift = (tensor) => tensor) {
  const outputs = new Map();
  for (const step of program.steps) {
    const resolve = (input) => (input instanceof Tensor ? lift(input) : outputs.get(input.step)?.[input.index]);
    const args = step.args.map((list) => list.map(resolve));
    if (!args.flat().includes(undefined)) outputs.set(step, apply(step, args.flat(), attrsOf(step, args)));
  }
  return outputs;
}

/** The outputs that are the program's answer. */
export const fetched = (outputs) =>
  [...outputs].flatMap(([{ fetch }, values]) => values.filter((_, i) => fetch?.includes(i) ?? true));
