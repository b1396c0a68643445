// A recurrent layer reads all its weights at every step. Where they just outgrow the cache, reading them in the same
// order each time finds none of them there. So every other step goes backwards, starting with those that were read last.
import type { Backend } from '../../codegen/backend.js';
import { ELEMENT_BYTES } from '../../codegen/kernels/loops.js';
import { touchedBy, volumeOf } from '../../codegen/kernels/nest.js';
import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import type { Pass } from './pass.js';

/** What one thread reads of the weights, in caches. Less stays there anyway, and of more, too little is left to matter. */
const [LEAST_CACHES, MOST_CACHES] = [0.6, 3];
/** With more rows, arithmetic hides the fetching. */
const MOST_ROWS = 2;

/** The slot of the weights, if fetching them from beyond the cache is what takes the time. */
function streamedSlotOf({ nest }: VectorizedNest, { threads, target }: Backend): number | undefined {
  if (!nest.reduction) return undefined;
  return nest.panelSlots?.find((slot) => {
    const [touched, bands] = [touchedBy(nest, slot), nest.bands?.count ?? 1];
    const caches = (touched * bands * ELEMENT_BYTES) / threads / target.l2Bytes;
    const isStreamed = volumeOf(nest.axes) <= MOST_ROWS * touched && caches > LEAST_CACHES && caches < MOST_CACHES;
    return isStreamed && bands <= threads;
  });
}

/** Gives a function that must see the passes in the order in which they run. */
export function turnAbout(backend: Backend): (pass: Pass) => Pass {
  const turned = new Map<VectorizedNest, VectorizedNest>();
  let lastReadForwards: unknown;
  return (pass) => {
    const { vectorized, args } = pass;
    const slot = streamedSlotOf(vectorized, backend);
    if (slot === undefined) return pass;
    const isBackwards = args[slot] === lastReadForwards;
    lastReadForwards = isBackwards ? undefined : args[slot];
    if (!isBackwards) return pass;
    if (!turned.has(vectorized)) turned.set(vectorized, { ...vectorized, nest: { ...vectorized.nest, isBackwards } });
    return { ...pass, kind: `${pass.kind} backwards`, vectorized: turned.get(vectorized)! };
  };
}
