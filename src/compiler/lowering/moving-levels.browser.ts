// A browser's bundle has no room for this.
import { Refusal } from '../primitives/primitive.js';

export function movingLevels(): never {
  throw new Refusal('the range changes');
}
