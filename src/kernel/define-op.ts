// Users' own ops. Their functions are checked more closely than ours, since a mistake must not pass as an answer.
import { toTensor, type TensorLike } from '../core/literal.js';
import type { PartialShape } from '../core/shape.js';
import { internal, invalidArgument, locate, StatusError } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { builtInOpDef, type Attrs, type OpDef } from '../proto/op-def.js';
import type { KernelContext } from './context.js';
import type { Kernel, Reference, ShapeFunction, Value } from './definition.js';
import type { GradientFunction } from './gradient.js';
import { parseOpDef, type OpSignature } from './op-spec.js';
import { findImplementation, registerUserOp } from './registry.js';
import { unknownShapes } from './shapes.js';
import { VariableCell } from './variable-cell.js';

/** One for each output. A literal takes the output's dtype, and what the context gives may be nested as it is. */
export type KernelResults = readonly (TensorLike | Reference | readonly (Tensor | Reference)[])[] | void;

export interface OpDefinition<A = Attrs> extends OpSignature {
  /** Without it, the outputs' shapes are unknown until they are computed. */
  readonly shape?: ShapeFunction<A>;
  readonly gradient?: GradientFunction<A>;
  /** Computes the op in one synchronous call, on the calling thread. The inputs are flat. */
  readonly kernel: (context: KernelContext<A>, inputs: readonly Tensor[]) => KernelResults;
}

const isValue = (result: unknown): result is Value => result instanceof Tensor || result instanceof VariableCell;

function outputsOf(context: KernelContext, results: KernelResults): Value[] {
  const { outputs } = context.op;
  if (!Array.isArray(results) && (results !== undefined || outputs.length)) {
    throw internal(
      `the kernel must return an array of its outputs${results instanceof Promise ? ', not a promise' : ''}`,
    );
  }
  const given = (results ?? []) as unknown[];
  const isSpliced = (result: unknown): boolean =>
    Array.isArray(result) && (result.length ? result.every(isValue) : given.length > outputs.length);
  const flat = given.flatMap((result) => (isSpliced(result) ? result : [result]));
  if (flat.length !== outputs.length)
    throw internal(`the op has ${outputs.length} outputs, but the kernel gave ${flat.length}`);
  return flat.map((result, i) => {
    const { arg, dtype } = outputs[i];
    if (result instanceof VariableCell) return arg.isRef ? result : result.read();
    if (arg.isRef) throw internal(`output '${arg.name}' must be a reference, as forwardRef gives`);
    try {
      return result instanceof Tensor ? context.detached(result) : toTensor(result as TensorLike, dtype);
    } catch (error) {
      throw internal(locate(error, `output '${arg.name}'`).message);
    }
  });
}

const guardedKernel =
  (kernel: OpDefinition['kernel']): Kernel =>
  (context, inputs) => {
    try {
      return outputsOf(context, kernel(context, inputs));
    } finally {
      for (const lock of context.locks ?? []) lock.close();
    }
  };

const isShape = (shape: unknown): shape is PartialShape =>
  shape === null || (Array.isArray(shape) && shape.every((size) => Number.isSafeInteger(size) && size >= -1));

const guardedShape =
  (infer: ShapeFunction): ShapeFunction =>
  (context) => {
    const outputs = infer(context);
    if (
      Array.isArray(outputs) &&
      outputs.every((output) => isShape(output) || (isShape(output?.shape) && 'handleData' in output))
    ) {
      return outputs;
    }
    throw internal('the shape function must return an array of shapes, each an array of sizes or null');
  };

/** One of TensorFlow's own ops keeps its signature, so there is no need to repeat it. */
function signatureOf(name: string, signature: OpSignature): OpDef {
  const known = builtInOpDef(name);
  if (!known) return parseOpDef(name, signature);
  const { inputs = known.inputs, outputs = known.outputs } = signature;
  if (inputs.length === known.inputs.length && outputs.length === known.outputs.length) return known;
  throw new StatusError('ALREADY_EXISTS', 'TensorFlow has an op of this name, with other inputs or outputs');
}

const FUNCTIONS = ['kernel', 'shape', 'gradient'] as const;
const FIELDS = ['inputs', 'outputs', 'attrs', 'stateful', ...FUNCTIONS];

function checkDefinition(definition: OpDefinition): void {
  if (typeof definition?.kernel !== 'function') throw invalidArgument("it needs a function named 'kernel'");
  const stray = Object.keys(definition).find((key) => !FIELDS.includes(key));
  if (stray) throw invalidArgument(`there is no field '${stray}'; the fields are: ${FIELDS.join(', ')}`);
  const wrong = FUNCTIONS.find((key) => !['function', 'undefined'].includes(typeof definition[key]));
  if (wrong) throw invalidArgument(`'${wrong}' must be a function`);
  if (typeof (definition.stateful ?? false) !== 'boolean') throw invalidArgument("'stateful' must be a boolean");
}

/**
 * Adds an op to this process, for `executeOp`, graphs and loaded models alike. It may also supply one of TensorFlow's ops
 * that Millrace lacks. `A` is the type of its attrs.
 */
export function defineOp<A = Attrs>(name: string, definition: OpDefinition<A>): void {
  try {
    if (typeof name !== 'string') throw invalidArgument("an op's name must be a string");
    checkDefinition(definition as OpDefinition);
    const { kernel, shape, gradient } = definition as OpDefinition;
    if (findImplementation(name)) throw new StatusError('ALREADY_EXISTS', 'there is already an op of this name');
    registerUserOp(signatureOf(name, definition), {
      shape: shape ? guardedShape(shape) : unknownShapes,
      kernel: guardedKernel(kernel),
      gradient,
      isUserDefined: true,
    });
  } catch (error) {
    throw locate(error, `defineOp('${String(name)}')`);
  }
}
