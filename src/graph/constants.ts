// Values that are known before a graph runs.
import { isInteger } from '../core/dtype.js';
import { isFullyDefined, sizeOf, type PartialShape } from '../core/shape.js';
import { invalidArgument, StatusError } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { listOf, scalar, vector } from '../core/values.js';
import { STATELESS } from '../kernel/compose.js';
import { valueAsShape } from '../kernel/shapes.js';
import { flowRoleOf } from './control-flow.js';
import type { Operation, Output } from './operation.js';
import { postOrder } from './order.js';

/** One for each output; null where it is not constant. */
type Values = readonly (Tensor | null)[];

/** Larger values are computed again rather than kept. */
const MAX_KEPT_SIZE = 1024;
/** How many ops deep a partly known shape is followed. */
const MAX_SHAPE_DEPTH = 32;
const MAX_INT32 = 2 ** 31 - 1;

/** Ops that read only their inputs' shapes. */
const SHAPE_READERS = new Set(['Shape', 'ShapeN', 'Rank', 'Size']);

/** Gives undefined where the attrs are bad or the kernel fails: the run that needs the node will say so. */
export function attempt<T>(compute: () => T): T | undefined {
  try {
    return compute();
  } catch (error) {
    if (error instanceof StatusError) return undefined;
    throw error;
  }
}

function isFoldable(operation: Operation): boolean {
  const op = attempt(() => operation.op);
  return !!op?.implementation?.kernel && !op.def.stateful && !op.type.startsWith('Placeholder') && !flowRoleOf(op.type);
}

/** Then its inputs, which may be large, need not be computed. */
const readsKnownShapes = ({ type, inputs }: Operation): boolean =>
  SHAPE_READERS.has(type) && inputs.every(({ shape }) => isFullyDefined(shape));

function readShape(type: string, { shape }: Output, { dtype }: Output): Tensor | null {
  if (type === 'Rank') return shape && scalar(dtype, shape.length);
  if (!isFullyDefined(shape)) return null;
  const numbers = type === 'Size' ? [sizeOf(shape)] : shape;
  if (dtype === 'int32' && numbers.some((number) => number > MAX_INT32)) return null;
  return type === 'Size' ? scalar(dtype, numbers[0]) : vector(dtype, numbers);
}

export class ConstantFolder {
  #kept = new WeakMap<Operation, Values>();

  /** For when a shape has become better known. */
  forget(): void {
    this.#kept = new WeakMap();
  }

  /** Control inputs do not count. */
  valueOf({ operation, index }: Output): Tensor | null {
    const computed = new Map<Operation, Values>();
    const valuesOf = (source: Operation): Values | undefined => this.#kept.get(source) ?? computed.get(source);
    const pendingSources = (node: Operation): Operation[] =>
      valuesOf(node) || !isFoldable(node) || readsKnownShapes(node) ? [] : node.inputs.map((input) => input.operation);
    for (const node of postOrder([operation], pendingSources)) {
      if (valuesOf(node)) continue;
      const inputOf = (input: Output): Tensor | null => valuesOf(input.operation)?.[input.index] ?? null;
      const values = (isFoldable(node) && attempt(() => this.#fold(node, node.inputs.map(inputOf)))) || [];
      const isSmall = values.every((value) => !value || value.size <= MAX_KEPT_SIZE);
      (isSmall ? this.#kept : computed).set(node, values);
    }
    return valuesOf(operation)![index] ?? null;
  }

  #fold(operation: Operation, inputs: Values): Values {
    const { type, outputs } = operation;
    const op = operation.op!;
    if (inputs.length !== op.inputs.length || inputs.some((value, i) => value && value.dtype !== op.inputs[i].dtype))
      return [];
    if (!inputs.includes(null)) return op.compute(inputs as Tensor[], STATELESS) as Tensor[];
    if (SHAPE_READERS.has(type)) return outputs.map((output, i) => readShape(type, operation.inputs[i], output));
    if (type !== 'StridedSlice' || operation.inputs[0].operation.type !== 'Shape') return [];
    // The known dimensions of a shape are constants, even where others are not.
    const slice = this.#slice(operation, operation.inputs[0].operation.inputs[0].shape, inputs.slice(1));
    return slice && !listOf(slice).includes(-1) ? [slice] : [];
  }

  #slice({ op }: Operation, shape: PartialShape, bounds: Values): Tensor | undefined {
    if (!shape || bounds.includes(null)) return undefined;
    const inputs = [vector(op!.inputs[0].dtype, shape), ...(bounds as Tensor[])];
    return attempt(() => op!.compute(inputs, STATELESS)[0] as Tensor);
  }

  /** The shape that a vector stands for, as far as it is known. */
  shapeIn(output: Output, depth = 0): PartialShape {
    const value = this.valueOf(output);
    const { dtype, shape } = output;
    if (shape && shape.length !== 1 && !(shape.length === 0 && (!value || listOf(value)[0] === -1)))
      throw invalidArgument(`a shape must be a vector, but '${output.name}' has rank ${shape.length}`);
    const plain = valueAsShape(value ?? output, value);
    if (value || plain?.length === 0 || !isInteger(dtype) || depth > MAX_SHAPE_DEPTH) return plain;
    return attempt(() => this.#followShape(output, depth + 1)) ?? plain;
  }

  #followShape({ operation, index }: Output, depth: number): PartialShape {
    const { type, inputs } = operation;
    switch (type) {
      case 'Shape':
      case 'ShapeN':
        return inputs[index].shape;
      case 'VariableShape':
        return inputs[0].handleData?.[0]?.shape ?? null;
      case 'Identity':
        return this.shapeIn(inputs[0], depth);
      case 'Cast': {
        const shape = /^int(32|64)$/.test(operation.output(0).dtype) ? this.shapeIn(inputs[0], depth) : null;
        return shape && shape.map((size) => (size > MAX_INT32 ? -1 : size));
      }
      case 'Pack':
        return inputs.map((input) => {
          const value = this.valueOf(input);
          return value ? Math.max(-1, listOf(value)[0]) : -1;
        });
      case 'Concat':
      case 'ConcatV2': {
        const parts: PartialShape[] = [];
        for (const input of type === 'Concat' ? inputs.slice(1) : inputs.slice(0, -1)) {
          parts.push(this.shapeIn(input, depth));
          if (!parts.at(-1)) return null;
        }
        return parts.flat() as number[];
      }
      case 'StridedSlice': {
        const bounds = inputs.slice(1).map((input) => this.valueOf(input));
        const slice = this.#slice(operation, this.shapeIn(inputs[0], depth), bounds);
        return slice?.shape.length === 1 ? listOf(slice) : null;
      }
      default:
        return null;
    }
  }
}
