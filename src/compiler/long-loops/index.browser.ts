// A browser's bundle has no room for this rewrite.
import type { Body } from '../../graph/body.js';

export const longLoopRewriter =
  () =>
  (body: Body): Body =>
    body;
