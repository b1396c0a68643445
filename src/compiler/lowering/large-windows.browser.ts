// A browser's bundle has no room for this.
import { Refusal } from '../primitives/primitive.js';

export function pooledByAxes(): undefined {}

export function winnersOfLargeWindows(): never {
  throw new Refusal('the window is too large');
}
