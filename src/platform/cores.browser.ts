import type * as node from './cores.js';

/** A browser counts hardware threads and slow cores too, and the page has other work for some. */
const MAX_DEFAULT_THREADS = 8;

export const usableCores: typeof node.usableCores = () =>
  Math.min(navigator.hardwareConcurrency || 1, MAX_DEFAULT_THREADS);

/** Common sizes, since a browser does not tell. */
export const cacheSizes: typeof node.cacheSizes = () => ({ l1Bytes: 32 << 10, l2Bytes: 512 << 10 });
