import { copyBox, denseLayout, extractBox, type Layout } from '../../core/movement.js';
import { range, sameShape, sizeOf, stridesOf, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { inFloat32 } from '../../kernel/compose.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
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

/** A tensor and its subscripts. */
type Factor = readonly [Tensor, string];

const einsum = (factors: readonly Factor[], output: string): Tensor =>
  emit(
    'Einsum',
    factors.map(([tensor]) => tensor),
    { equation: `${factors.map(([, subscripts]) => subscripts).join(',')}->${output}` },
  );

const ellipsisIn = (subscripts: string): string => (subscripts.includes('...') ? '...' : '');

/** `factors` are the output's gradient, and the other operand if there is one. */
function operandGradient([x, subscripts]: Factor, factors: readonly Factor[]): Tensor {
  const letters = [...new Set(subscripts.replace('...', ''))];
  const summed = letters.filter((letter) => !factors.some(([, labels]) => labels.includes(letter)));
  const broadcasts = factors[1]?.[1].includes('...');
  if (!summed.length && !broadcasts) return einsum(factors, subscripts);

  // With the ellipsis in front, broadcasting is undone as for any other op.
  const ellipsis = ellipsisIn(factors[0][1]);
  const kept = ellipsis + letters.filter((letter) => !summed.includes(letter)).join('');
  let gradient = einsum(factors, kept);
  if (summed.length) {
    const sizes = summed.map((letter) => {
      const at = subscripts.indexOf(letter);
      return ops.dim(x, ellipsisIn(subscripts.slice(0, at)) ? at - subscripts.length : at);
    });
    const ones: Factor = [emit('Fill', [ops.ints(...sizes), ops.cast(1, x.dtype)]), summed.join('')];
    gradient = einsum([[gradient, kept], ones], ellipsis + letters.join(''));
  }
  const plain = ellipsisIn(subscripts) + letters.join('');
  if (broadcasts) gradient = ops.unbroadcast(gradient, plain === subscripts ? x : einsum([[x, subscripts]], plain));
  return plain === subscripts ? gradient : einsum([[gradient, plain]], subscripts);
}

implementGradient('Einsum', ({ inputs, attrs, wanted }, [dy]) => {
  const [left, output] = attrs.equation.split('->');
  // An ellipsis that the output lacks stands for no dimensions.
  const subscripts = (ellipsisIn(output) ? left : left.replaceAll('...', '')).split(',');
  return inputs.map((x, i) => {
    if (!wanted[i]) return null;
    const others = inputs.flatMap((other, k): Factor[] => (k === i ? [] : [[ops.conj(other), subscripts[k]]]));
    return operandGradient([x, subscripts[i]], [[dy, output], ...others]);
  });
});
