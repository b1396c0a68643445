// Makes a graph of the steps of a recipe.
import * as tf from '../../../dist/index.js';

const FUNCTION_ATTRS = {
  StatefulPartitionedCall: ([f]) => ({ f }),
  If: ([first, second]) => ({ then_branch: first, else_branch: second }),
  Case: (branches) => ({ branches }),
  While: ([cond, body]) => ({ cond, body }),
};

/** The values from outside that some functions use. They become further arguments. */
export function capturesOf(functions) {
  const [captures, seen] = [new Set(), new Set()];
  for (const { results, depth } of functions) {
    const visitStep = (step) => {
      if (seen.has(step)) return;
      seen.add(step);
      [...step.inputs, ...(step.captures ?? [])].forEach(visit);
      if (step.after) visitStep(step.after);
    };
    const visit = (value) => (value.step.depth < depth ? captures.add(value) : visitStep(value.step));
    results.forEach(visit);
  }
  return [...captures];
}

export class GraphWriter {
  graph = new tf.Graph();
  #operations = new Map();
  #arguments = new Map();
  #handles = new Map();

  /** Unless `declaresShapes`, feeds and variables may have any shape. */
  constructor(declaresShapes = false) {
    this.declaresShapes = declaresShapes;
  }

  outputOf(value) {
    return this.#arguments.get(value) ?? this.#operationOf(value.step).outputs[value.index];
  }

  has(step) {
    return this.#operations.has(step);
  }

  placeholder(dtype, shape = null, name = undefined) {
    return this.graph.addOperation('Placeholder', [], { dtype, shape }, { name }).outputs[0];
  }

  #handleOf(variable) {
    const { dtype, name } = variable;
    const attrs = { dtype, shape: this.declaresShapes ? variable.shape : null, shared_name: name };
    if (!this.#handles.has(variable)) this.#handles.set(variable, this.graph.addOperation('VarHandleOp', [], attrs));
    return this.#handles.get(variable).outputs[0];
  }

  read(variable, controlInputs = [], name = undefined) {
    const { dtype } = variable;
    return this.graph.addOperation('ReadVariableOp', [this.#handleOf(variable)], { dtype }, { controlInputs, name });
  }

  /** It comes after the read that the steps use. */
  update(variable, type, output) {
    const controlInputs = [this.#operationOf(variable)];
    return this.graph.addOperation(type, [this.#handleOf(variable), output], {}, { controlInputs });
  }

  /** Gives a variable the value that is fed as `input`. */
  setter(variable) {
    const input = this.placeholder(variable.dtype);
    return { input, operation: this.graph.addOperation('AssignVariableOp', [this.#handleOf(variable), input]) };
  }

  #operationOf(step) {
    if (!this.has(step)) this.#operations.set(step, this.#write(step));
    step.isUsed = true;
    return this.#operations.get(step);
  }

  #write(step) {
    const { type, name, dtype, tensor, functions, captures = [] } = step;
    if (type === 'ReadVariableOp') return this.read(step, [], name);
    if (type === 'Placeholder') return this.placeholder(dtype, this.declaresShapes ? step.shape : null, name).operation;
    const inputs = [...step.inputs, ...captures].map((input) => this.outputOf(input));
    if (step.takesHandle) {
      const variable = step.inputs[0].step;
      return this.graph.addOperation(
        `Resource${type}`,
        [this.#handleOf(variable), inputs[1]],
        { dtype: variable.dtype },
        { name },
      );
    }
    let { attrs } = step;
    if (tensor) attrs = { value: tensor, dtype: tensor.dtype };
    if (functions) {
      const written = functions.map((callee, i) =>
        this.#function(`${name}_${i}`, callee, captures, type === 'While' && i === 1),
      );
      attrs = FUNCTION_ATTRS[type](written);
      if (type !== 'While') attrs.Tout = functions[0].results.map((result) => result.dtype);
    }
    const controlInputs = step.after ? [this.#operationOf(step.after)] : [];
    return this.graph.addOperation(type, inputs, attrs, { name, controlInputs });
  }

  #function(name, { parameters, results }, captures, returnsCaptures) {
    const body = new GraphWriter();
    for (const value of [...parameters, ...captures]) body.#arguments.set(value, body.placeholder(value.dtype));
    const outputs = [...results, ...(returnsCaptures ? captures : [])].map((value) => body.outputOf(value));
    const written = body.graph.toFunction(name, { inputs: [...body.#arguments.values()], outputs });
    this.graph.addFunction(written);
    return written;
  }
}
