import type * as node from './print.js';

/** The console ends each line itself. */
export const print: typeof node.print = (stream, text) =>
  console[stream === 'stdout' ? 'log' : 'error'](text.replace(/\n$/, ''));
