// Weights that change, as in training, are packed again on every run. For a few rows that takes longer than multiplying.
// So the product is turned round: the lanes run along the rows, which are packed, and each weight is read where it lies.
import { ELEMENT_BYTES } from '../../codegen/kernels/loops.js';
import type { View } from '../primitives/primitive.js';
import type { Host } from '../primitives/stages.js';

const MOST_ROWS = 32;
/** Weights that stay in the second-level caches are packed quickly. */
const LEAST_CACHES = 2;
/** The rows and the result have to be transposed, so the weights must be far larger than either. */
const LEAST_SIDE = 256;

export function gainsFromTurning(rows: View, weights: View, host: Host | undefined): boolean {
  if (!host || weights.source.kind !== 'input' || rows.shape.length !== 2 || weights.shape.length !== 2) return false;
  const [[count], [terms, columns]] = [rows.shape, weights.shape];
  const isLarge = terms * columns * ELEMENT_BYTES >= LEAST_CACHES * host.target.l2Bytes;
  return isLarge && count <= MOST_ROWS && count % host.target.lanes === 0 && Math.min(terms, columns) >= LEAST_SIDE;
}
