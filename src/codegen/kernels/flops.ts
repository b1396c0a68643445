import { arithmeticOf, factorsOf, hotTerms, outputCountOf, storedTerms, volumeOf, type Nest } from './nest.js';

/** A sum of products counts its multiply-adds alone, as is usual. Any other nest counts all of its arithmetic. */
export function flopsOf(nest: Nest): number {
  if (factorsOf(nest)) return 2 * volumeOf(nest.axes);
  const reducing = nest.reduction ? (arithmeticOf(hotTerms(nest)) + 1) * volumeOf(nest.axes) : 0;
  return reducing + arithmeticOf(storedTerms(nest)) * outputCountOf(nest);
}
