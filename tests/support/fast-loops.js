// Sessions whose plain kernels have fast loops.
import assert from 'node:assert/strict';
import * as tf from '../../dist/index.js';
import { BACKENDS, poisoningOptimizer } from './fast-path.js';

export const LENDING = BACKENDS.filter(({ lender }) => lender);
export const skip = !LENDING.length && 'this machine has no machine-code back end';

export const optimizerOn = (backend) => poisoningOptimizer(() => assert.fail('no function is called'), backend);

/** Compiles no cluster, and adds to `used` the name of each loop that did some work. */
export function sessionWithLoops(graph, backend, used) {
  const optimizer = optimizerOn(backend);
  const loops = new Proxy(optimizer.loops, {
    get:
      (real, name) =>
      (...args) => {
        const result = real[name](...args);
        if (result) used.push(name);
        return result;
      },
  });
  return new tf.Session(graph, {
    optimizer: () => ({ loops, optimize: (body) => body, close: () => optimizer.close() }),
  });
}
