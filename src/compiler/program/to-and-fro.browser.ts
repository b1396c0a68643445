// This depends on the size of the cache, which a browser does not tell.
import type { Pass } from './pass.js';

export const turnAbout =
  () =>
  (pass: Pass): Pass =>
    pass;
