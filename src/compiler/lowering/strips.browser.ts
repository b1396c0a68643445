import type * as everywhere from './strips.js';

/** With four lanes, computing rows twice nearly always costs more than fetching them. */
export const windowsInStrips: typeof everywhere.windowsInStrips = () => undefined;
