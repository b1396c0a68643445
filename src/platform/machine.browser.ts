import type * as node from './machine.js';

/** A page is told nothing of the machine's memory. */
export const measureMachine: typeof node.measureMachine = () => ({});
