// Runs kernels as A64 machine code. Every processor that Linux arm64 runs Node on has NEON.
import { requireProcessor } from '../../platform/native.js';
import type { Backend } from '../backend.js';
import { CodeHost } from '../machine/backend.js';
import { LANES } from './assembler.js';
import { generateArmCode, generateTrampoline } from './generate.js';
import { VECTOR_REGISTERS } from './machine.js';

let host: CodeHost | undefined;

/** Throws, with the reason, where this machine cannot run the target. */
export function openArmBackend(threads: number): Backend {
  requireProcessor('arm64');
  host ??= new CodeHost(generateTrampoline());
  return host.openBackend({ name: 'neon', lanes: LANES, vectorRegisters: VECTOR_REGISTERS }, generateArmCode, threads);
}
