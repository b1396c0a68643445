import type { Tensor } from '../../core/tensor.js';
import { runCombiner } from '../array/combine.js';

/** Adds `value` to a tensor of the same dtype and size that the caller may write to, or subtracts it. */
export function accumulate(target: Tensor, value: Tensor, subtract = false): void {
  runCombiner(subtract ? 'sub' : 'add', target, value)(0, 0, target.size);
}
