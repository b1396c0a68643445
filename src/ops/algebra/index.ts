// The words in which gradients are written. Each emits ops, so it serves tapes, graphs and higher derivatives alike.
export * from './arithmetic.js';
export * from './matrices.js';
export * from './rules.js';
export * from './shapes.js';
export * from './sizes.js';
