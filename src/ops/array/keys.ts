// Comparing the elements of tensors of any dtype.
import { isBigInt, isComplex } from '../../core/dtype.js';
import { chargeHeap } from '../../core/meter.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { byteString } from '../../core/text.js';
import { bigIntsOf, numbersOf, stringsOf } from '../../core/values.js';

export type Key = number | bigint | string;

/** One primitive for each element. `===` compares them as TensorFlow does, and `<` orders all but complex ones. */
export function keysOf(tensor: Tensor): ArrayLike<Key> {
  const { dtype } = tensor;
  if (dtype === 'resource' || dtype === 'variant') throw invalidArgument(`${dtype} elements cannot be compared`);
  // Whoever compares keys goes on to keep some of them in a list or a Map.
  chargeHeap(tensor.size, dtype === 'string' || isComplex(dtype) ? 'object' : 'slot');
  if (dtype === 'string') return stringsOf(tensor).map(byteString);
  if (isBigInt(dtype)) return bigIntsOf(tensor);
  const numbers = numbersOf(tensor);
  if (!isComplex(dtype)) return numbers;
  return Array.from({ length: tensor.size }, (_, i) => {
    const [re, im] = [numbers[2 * i], numbers[2 * i + 1]];
    return Number.isNaN(re) || Number.isNaN(im) ? NaN : `${re} ${im}`;
  });
}

/** As `keysOf`, for an op that needs an order. */
export function orderedKeysOf(tensor: Tensor): ArrayLike<Key> {
  if (isComplex(tensor.dtype)) throw invalidArgument('complex numbers have no order');
  return keysOf(tensor);
}
