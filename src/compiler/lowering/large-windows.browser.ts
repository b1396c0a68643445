// A browser's bundle has no room for this.
import { Refusal } from '../primitives/primitive.js';

export const pooledByAxes = (): undefined => undefined;

export function winnersOfLargeWindows(): never {
  throw new Refusal('the window is too large');
}
