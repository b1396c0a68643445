// The constant parts of an assembly, such as the padding around a convolution's input, need writing only once if
// its memory is shared with none but assemblies that have the same.
import type { Primitive } from '../primitives/primitive.js';
import { layoutKey } from '../primitives/view.js';
import type { Step } from './step.js';

/** A larger assembly has too little border to be worth memory of its own. In elements. */
const MAX_BORDERED_SIZE = 2 ** 18;

export interface Borders {
  readonly fills: readonly Step[];
  readonly others: readonly Step[];
  /** Equal for assemblies that can share memory. */
  readonly kinds: ReadonlyMap<Primitive, string>;
}

export function separateBorders(steps: readonly Step[]): Borders {
  const [fills, others]: Step[][] = [[], []];
  const kinds = new Map<Primitive, string>();
  for (const step of steps) {
    const [value, place] = step.operands;
    const isFill =
      step.operands.length === 2 &&
      step.nest.terms.every((term) => term.op === 'load') &&
      !step.nest.reduction &&
      value.source.kind === 'constant';
    if (isFill && place.source.kind === 'assembly' && place.source.size <= MAX_BORDERED_SIZE) {
      const kind = kinds.get(place.source) ?? `${place.source.size}`;
      kinds.set(place.source, `${kind} ${value.source.id}@${layoutKey(value)} at ${layoutKey(place)}`);
      fills.push(step);
    } else {
      others.push(step);
    }
  }
  return { fills, others, kinds };
}
