import type * as everywhere from './prefetching.js';

/** WebAssembly has no instruction that fetches ahead. */
const none = (): never[] => [];

export const prefetchOfWeights: typeof everywhere.prefetchOfWeights = none;
export const prefetchesOfSweeps: typeof everywhere.prefetchesOfSweeps = none;
export const warmedSlotsOf: typeof everywhere.warmedSlotsOf = none;
export const gatheredSlotsOf: typeof everywhere.gatheredSlotsOf = none;
export const firstFetched: typeof everywhere.firstFetched = (b) => b.args;
export const weightsOf: typeof everywhere.weightsOf = () => undefined;
