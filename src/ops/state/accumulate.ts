import { isHalf, type NumberArray } from '../../core/dtype.js';
import { HALF_CODECS } from '../../core/half.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';

/** Adds `value` to a tensor of the same dtype and size that the caller may write to, or subtracts it. */
export function accumulate(target: Tensor, value: Tensor, subtract = false): void {
  const { dtype } = target;
  if (Array.isArray(target.elements) || dtype === 'bool') throw invalidArgument(`${dtype} tensors cannot be added`);
  // Bigints take the same operators, and typed arrays wrap both kinds of integer.
  const [sums, terms] = [target.elements as NumberArray, value.elements as NumberArray];
  if (isHalf(dtype)) {
    const { decode, encode } = HALF_CODECS[dtype];
    const sign = subtract ? -1 : 1;
    for (let i = 0; i < sums.length; i++) sums[i] = encode(decode(sums[i]) + sign * decode(terms[i]));
  } else if (subtract) for (let i = 0; i < sums.length; i++) sums[i] -= terms[i];
  else for (let i = 0; i < sums.length; i++) sums[i] += terms[i];
}
