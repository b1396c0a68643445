import type { Machine } from '../core/limits.js';

/** The young generation counts towards the engine's figure, but nothing stays there. */
const YOUNG_HEAP_BYTES = 48 * 2 ** 20;

/** What the host tells of its memory. Node before 20.16 tells nothing. */
export function measureMachine(): Partial<Machine> {
  const host = (globalThis as { process?: Partial<NodeJS.Process> }).process;
  if (!host?.getBuiltinModule) return {};
  return {
    memoryBytes: Math.min(host.getBuiltinModule('node:os').totalmem(), host.constrainedMemory?.() || Infinity),
    heapBytes: host.getBuiltinModule('node:v8').getHeapStatistics().heap_size_limit - YOUNG_HEAP_BYTES,
  };
}
