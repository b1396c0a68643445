// Lets a step write where one of its inputs was, which spares the caches, and updates variables in place.
import type { Primitive } from '../primitives/primitive.js';
import { canOverwrite, type Step } from './step.js';

/** So few elements take little of a cache. */
const MOST_TO_SPARE = 2 ** 12;

export interface Placement {
  /** The primitive whose memory this one has, which may be itself. */
  homeOf(primitive: Primitive): Primitive;
  /** From this step on, variables are changed: the run can no longer fail or be stopped. */
  readonly firstUpdate: number;
}

/**
 * `results` must last to the end. Constants and variables are fixed: they are not in the arena. `updates` gives, for
 * the new value of a variable, the input that is its old one.
 */
export function placeInPlace(
  steps: readonly Step[],
  results: readonly Primitive[],
  isFixed: (primitive: Primitive) => boolean,
  updates: ReadonlyMap<Primitive, Primitive>,
): Placement {
  const lastUse = new Map<Primitive, number>();
  steps.forEach(({ operands }, time) => operands.forEach(({ source }) => lastUse.set(source, time)));
  for (const result of results) lastUse.set(result, steps.length);
  const lastCheck = steps.findLastIndex(({ nest }) => nest.terms.some((term) => term.op === 'lookup'));
  // Every band of a product may read all of it, as of a recurrent layer's state. None could then go on to overwrite it.
  const spared = new Set(
    steps.flatMap(({ nest, operands }) =>
      (nest.reduction ? operands : [])
        .filter((view, slot) => view.source.size <= MOST_TO_SPARE && !nest.stores.some((store) => store.slot === slot))
        .map(({ source }) => source),
    ),
  );
  const homes = new Map<Primitive, Primitive>();
  const homeOf = (primitive: Primitive): Primitive => homes.get(primitive) ?? primitive;
  let firstUpdate = steps.length;

  steps.forEach((step, time) => {
    const targets = step.nest.stores.map(({ slot }) => step.operands[slot].source);
    const taken = new Set(targets);
    targets.forEach((target, store) => {
      const isFree = (source: Primitive): boolean => {
        const last = lastUse.get(source) ?? -1;
        return !taken.has(source) && (last < time || (last === time && canOverwrite(step, source, store)));
      };
      const variable = updates.get(target);
      const isUpdate = variable && target.kind !== 'assembly' && time > lastCheck && isFree(variable);
      const home = isUpdate
        ? variable
        : step.operands.find(({ source }) => !isFixed(homeOf(source)) && !spared.has(source) && isFree(source))?.source;
      if (!home) return;
      taken.add(home);
      homes.set(target, homeOf(home));
      if (isUpdate) firstUpdate = Math.min(firstUpdate, time);
    });
  });
  return { homeOf, firstUpdate };
}
