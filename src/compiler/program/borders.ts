// The constant parts of an assembly, such as the padding around a convolution's input, need writing only once if
// its memory is shared with none but assemblies that have the same.
import type { Target } from '../../codegen/ir.js';
import type { Primitive } from '../primitives/primitive.js';
import { layoutKey } from '../primitives/view.js';
import type { Step } from './step.js';
import { LANE_BYTES } from './workspace.js';

/** Memory of its own is never in the cache when it is written. For a larger assembly, that costs more than its border. */
const LARGEST_SHARE_OF_CACHE = 1 / 4;

export interface Borders {
  readonly fills: readonly Step[];
  readonly others: readonly Step[];
  /** Equal for assemblies that can share memory. */
  readonly kinds: ReadonlyMap<Primitive, string>;
}

export function separateBorders(steps: readonly Step[], { l2Bytes }: Target): Borders {
  const largest = (l2Bytes * LARGEST_SHARE_OF_CACHE) / LANE_BYTES;
  const [fills, others]: Step[][] = [[], []];
  const kinds = new Map<Primitive, string>();
  for (const step of steps) {
    const [value, place] = step.operands;
    const isFill =
      step.operands.length === 2 &&
      step.nest.terms.every((term) => term.op === 'load') &&
      !step.nest.reduction &&
      value.source.kind === 'constant';
    if (isFill && place.source.kind === 'assembly' && place.source.size <= largest) {
      const kind = kinds.get(place.source) ?? `${place.source.size}`;
      kinds.set(place.source, `${kind} ${value.source.id}@${layoutKey(value)} at ${layoutKey(place)}`);
      fills.push(step);
    } else {
      others.push(step);
    }
  }
  return { fills, others, kinds };
}
