import type * as everywhere from './panel-copy.js';

/** Each size gets its own kernel. */
export const panelCopyOf: typeof everywhere.panelCopyOf = () => undefined;
