import { extractRun } from '../../core/movement.js';
import { mergeShapes, relaxShapes, type PartialShape, type TensorSpec } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { addVariants } from '../../kernel/variants.js';
import { combineAll } from '../array/combine.js';

/** What holds for the contents of all the resources or variants whose contents are known. */
export function commonHandleData(inputs: readonly ShapeInput[]): readonly TensorSpec[] | null {
  const [first = null, ...others] = inputs.flatMap(({ handleData }) => (handleData?.length ? [handleData] : []));
  return others.reduce((common, other) => {
    if (common.length !== other.length || common.some(({ dtype }, i) => dtype !== other[i].dtype)) {
      throw invalidArgument('the inputs hold values of different dtypes');
    }
    return common.map(({ dtype, shape }, i) => ({ dtype, shape: relaxShapes(shape, other[i].shape) }));
  }, first!);
}

const commonShape = (terms: readonly TensorSpec[]): PartialShape =>
  terms.reduce((shape: PartialShape, term) => mergeShapes(shape, term.shape, 'the shapes of all inputs'), null);

export function addAll(terms: readonly Tensor[]): Tensor {
  const shape = commonShape(terms)!;
  if (terms.length === 1) return terms[0];
  if (terms[0].dtype === 'variant') return addVariants(terms, (a, b) => addAll([a, b]));
  const sum = extractRun(terms[0], 0, shape);
  for (const term of terms.slice(1)) combineAll('add', sum, term);
  return sum;
}

implementOp('AddN', {
  shape: ({ inputs }) => [{ shape: commonShape(inputs), handleData: commonHandleData(inputs) }],
  kernel: (_, terms) => [addAll(terms)],
});

implementOp('AccumulateNV2', {
  shape: ({ attrs }) => [attrs.shape],
  kernel({ attrs }, terms) {
    mergeShapes(attrs.shape, terms[0].shape, "attr 'shape' and the shape of the inputs");
    return [addAll(terms)];
  },
});

implementGradient(['AddN', 'AccumulateNV2'], ({ inputs }, [dy]) => inputs.map(() => dy));
