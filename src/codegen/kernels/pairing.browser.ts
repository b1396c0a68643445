import type * as everywhere from './pairing.js';

/** No weights are balanced, so no sums are paired. */
export const gainsFromPairing: typeof everywhere.gainsFromPairing = () => false;
export const fitsPairedBlock: typeof everywhere.fitsPairedBlock = () => false;
export const PAIRED_TERMS = 0;
export const pairedSummer: typeof everywhere.pairedSummer = () => () => [];
