import type * as everywhere from './balancing.js';

/** WebAssembly does not tell what processor it runs on, so no weights are balanced. */
export const gainsFromBalancing: typeof everywhere.gainsFromBalancing = () => false;
export const EXTRA_ROWS = 0;
export const balancingOf = (): undefined => undefined;
