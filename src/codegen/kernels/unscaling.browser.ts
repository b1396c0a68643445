import type * as everywhere from './unscaling.js';

/** No weights are balanced. */
export const unscalerOf: typeof everywhere.unscalerOf = () => (_, sum) => sum;
