import { copyBox, denseLayout, extractBox, type Layout } from '../../core/movement.js';
import { range, sameShape, sizeOf, stridesOf, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { inFloat32 } from '../../kernel/compose.js';
import { implementOp } from '../../kernel/registry.js';
import { einsumShape, parseEinsum, type EinsumLabels } from './einsum-equation.js';
import { matMul } from './matmul.js';
import { reduce } from './reduce.js';

/** Steps through a labelled tensor in the order of `wanted`. A repeated label walks a diagonal. */
function layoutOf(shape: Shape, labels: readonly number[], wanted: readonly number[]): Layout {
  const strides = stridesOf(shape);
  const strideOf = (label: number): number =>
    strides.reduce((sum, stride, axis) => (labels[axis] === label && shape[axis] > 1 ? sum + stride : sum), 0);
  return { offset: 0, strides: wanted.map(strideOf) };
}

/** Orders an operand's dimensions as `kept`, and sums over the others. What it broadcasts stays of size 1. */
function arranged(operand: Tensor, labels: readonly number[], kept: readonly number[]): Tensor {
  if (sameShape(labels, kept)) return operand;
  const order = [...new Set([...kept, ...labels])];
  const shape = order.map((label) => operand.shape[labels.indexOf(label)] ?? 1);
  const ordered = extractBox(operand, shape, layoutOf(operand.shape, labels, order));
  return order.length > kept.length ? reduce('Sum', ordered, range(order.length - kept.length, kept.length)) : ordered;
}

/** Gives the product of two operands as one batched matrix product, and the labels in whose order it lies. */
function contract([a, b]: readonly Tensor[], equation: EinsumLabels, poll: () => void): [Tensor, number[]] {
  const {
    inputs: [left, right],
    output,
    sizes,
  } = equation;
  const kept = [...new Set(output)];
  const batch = kept.filter((label) => left.includes(label) && right.includes(label));
  const rows = kept.filter((label) => !right.includes(label));
  const columns = kept.filter((label) => !left.includes(label));
  const summed = [...new Set(left)].filter((label) => right.includes(label) && !kept.includes(label));
  const asMatrices = (operand: Tensor, labels: number[], down: number[], across: number[]): Tensor => {
    const ordered = arranged(operand, labels, [...batch, ...down, ...across]);
    const dims = [down, across].map((group) => sizeOf(group.map((label) => sizes[label])));
    return ordered.reshaped([...ordered.shape.slice(0, batch.length), ...dims]);
  };
  const product = matMul(asMatrices(a, left, rows, summed), asMatrices(b, right, summed, columns), false, false, poll);
  return [product, [...batch, ...rows, ...columns]];
}

/** Shape inference refuses an output label that no input has, but TensorFlow's kernel drops it from a vector. */
function withoutStrayLabels(equation: string): string {
  const [inputs, output = ''] = equation.split('->');
  const known = output.replace(/[a-zA-Z]/g, (letter) => (inputs.includes(letter) ? letter : ''));
  return known.length < 2 ? equation.replace(`->${output}`, () => `->${known}`) : equation;
}

implementOp('Einsum', {
  shape: ({ inputs, attrs }) => [
    einsumShape(
      attrs.equation,
      inputs.map((input) => input.shape),
    ),
  ],
  kernel: inFloat32(({ attrs, environment }, operands) => {
    const equation = parseEinsum(
      withoutStrayLabels(attrs.equation),
      operands.map((operand) => operand.shape),
    );
    const { inputs, output, sizes } = equation;
    const kept = [...new Set(output)];
    const [values, order] =
      operands.length === 1
        ? [arranged(operands[0], inputs[0], kept), kept]
        : contract(operands, equation, () => environment.checkDeadline());
    const box = order.map((label) => sizes[label]);
    if (sameShape(order, output)) return [values.reshaped(box)];
    const result = Tensor.allocate(
      values.dtype,
      output.map((label) => sizes[label]),
    );
    copyBox(box, result, layoutOf(result.shape, output, order), values, denseLayout(box));
    return [result];
  }),
});
