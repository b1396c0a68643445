// Which tensors are a graph's constants or a variable's values, and so are likely to come again in later runs.
import type { Tensor } from '../core/tensor.js';

/** A smaller one costs little to copy on each run. */
const LEAST_WEIGHT = 2 ** 12;

const weights = new WeakSet<Tensor>();

export function noteWeight(tensor: Tensor): void {
  if (tensor.size >= LEAST_WEIGHT) weights.add(tensor);
}

export const isWeight = (tensor: Tensor): boolean => weights.has(tensor);
