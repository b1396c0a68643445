// A large result whose elements are not words leaves as the words of its array, so that JavaScript need not convert it.
import { arrayClassOf, byteWidthOf, type DType, type TypedArray } from '../../core/dtype.js';
import { Tensor } from '../../core/tensor.js';
import { Pending, type Operand } from '../lowering/operand.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { sliced } from '../primitives/view.js';
import type { Output } from '../program/layout.js';
import { LANE_BYTES } from '../program/workspace.js';

/** Fewer are converted sooner than another step is run. */
const LEAST_PACKED = 2 ** 13;

export interface PackedOutput {
  readonly output: Output;
  /** It shares the array. */
  restore(words: Tensor): Tensor;
}

/** The bits that are shifted out must be zeros. */
const shiftedDown = (g: PrimitiveGraph, x: View, bits: number): View =>
  g.map('floatToInt', g.map('multiply', g.map('intToFloat', x), g.float(2 ** -bits)));

function float16Bits(g: PrimitiveGraph, x: View): View {
  const size = g.map('abs', x);
  const subnormal = g.map('floatToInt', g.map('multiply', size, g.float(2 ** 24)));
  const normal = g.map('minimumInt', shiftedDown(g, g.map('subtractInt', size, g.int(0x38000000)), 13), g.int(0x7c00));
  const unsigned = g.map('select', g.map('less', size, g.float(2 ** -14)), subnormal, normal);
  const sign = g.map('and', g.map('lessInt', x, g.int(0)), g.int(0x8000));
  return g.map('or', sign, g.map('select', g.map('equal', x, x), unsigned, g.int(0x7e00)));
}

/** An element's bits, with zeros above them. */
function bitsOf(g: PrimitiveGraph, x: View, dtype: DType): View {
  if (dtype === 'float16') return float16Bits(g, x);
  const bits = dtype === 'bfloat16' ? g.map('select', g.map('equal', x, x), shiftedDown(g, x, 16), g.int(0x7fc0)) : x;
  return g.map('and', bits, g.int(dtype === 'bool' ? 1 : 256 ** byteWidthOf(dtype) - 1));
}

function wordsOf(g: PrimitiveGraph, { dtype, view, size }: Pending): View {
  const lanes = g.reshape(view, [size]);
  if (dtype === 'int64') return g.stack([lanes, g.map('lessInt', lanes, g.int(0))], 1);
  const inWord = LANE_BYTES / byteWidthOf(dtype);
  const count = Math.ceil(size / inWord);
  const padded = size % inWord ? g.pad(lanes, [0], [count * inWord - size], g.int(0)) : lanes;
  const bitsAt = (place: number): View => bitsOf(g, sliced(padded, 0, place, count, inWord), dtype);
  let words = bitsAt(0);
  for (let place = 1; place < inWord; place++) {
    const raised = g.map('multiplyInt', bitsAt(place), g.int(2 ** ((32 / inWord) * place)));
    words = g.map('or', words, raised);
  }
  return words;
}

export function packedOutput(g: PrimitiveGraph, result: Operand): PackedOutput | undefined {
  const { dtype, shape, size } = result;
  if (!(result instanceof Pending) || size < LEAST_PACKED || byteWidthOf(dtype) === LANE_BYTES) return undefined;
  return { output: { ...wordsOf(g, result), dtype: 'int32' }, restore: restorer(dtype, shape, size) };
}

/** Apart from the operand, which holds primitives. */
const restorer =
  (dtype: DType, shape: readonly number[], size: number) =>
  ({ elements }: Tensor): Tensor => {
    const { buffer, byteOffset } = elements as TypedArray;
    const ArrayClass = arrayClassOf(dtype) as typeof Int32Array;
    return Tensor.wrap(dtype, shape, new ArrayClass(buffer as ArrayBuffer, byteOffset, size));
  };
