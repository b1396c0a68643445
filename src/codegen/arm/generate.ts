// Turns a kernel into an AAPCS64 function: `int kernel(void *entry, void *args, long tile, long thread)`, which gives 1
// unless an index failed.
import type { KernelCode } from '../ir.js';
import { emitBody } from '../machine/emit.js';
import { ALWAYS } from '../machine/machine.js';
import { memory } from '../machine/operands.js';
import { Assembler, CONDITIONAL_REACH, POOL, SCRATCH, SP } from './assembler.js';
import { ACCESS, CONTROL, INT, PAIR } from './opcodes.js';
import { selectInstructions } from './select.js';
import { ArmWriter } from './writer.js';

const [ENTRY, RESULT] = [0, 0];
const FRAME_POINTER = 29;
/** The first register of each pair that the caller keeps. Of the vectors it keeps only the lower halves. */
const SAVED_INTS = [FRAME_POINTER, 19, 21, 23, 25, 27];
const SAVED_VECTORS = [8, 10, 12, 14];
const PAIR_BYTES = 16;
const SAVED_BYTES = PAIR_BYTES * (SAVED_INTS.length + SAVED_VECTORS.length);
const SAVED_FPCR = memory(SP, 0);
/** Round to nearest, raise nothing, and take subnormal operands and results as zero. */
const FLUSHING_FPCR = 1 << 24;

function moveSavedRegisters(assembler: Assembler, forInts: number, forVectors: number): void {
  SAVED_INTS.forEach((first, i) => assembler.accessPair(forInts, first, PAIR_BYTES * i));
  SAVED_VECTORS.forEach((first, i) => assembler.accessPair(forVectors, first, PAIR_BYTES * (SAVED_INTS.length + i)));
}

/** Gives what fills in the two numbers that are not known yet. */
function emitPrologue(
  assembler: Assembler,
  { keepsSubnormals }: KernelCode,
): (frameBytes: number, poolPosition: number) => void {
  assembler.addImmediate(SP, SP, -SAVED_BYTES);
  moveSavedRegisters(assembler, PAIR.stpX, PAIR.stpD);
  assembler.addImmediate(FRAME_POINTER, SP, 0);
  const frameSize = assembler.setIntLater(SCRATCH);
  assembler.emit(INT.sub, SCRATCH, FRAME_POINTER, SCRATCH);
  assembler.addImmediate(SP, SCRATCH, 0);

  const origin = assembler.length;
  assembler.emit(CONTROL.adr, POOL);
  const poolDistance = assembler.setIntLater(SCRATCH);
  assembler.emit(INT.add, POOL, POOL, SCRATCH);

  assembler.emit(CONTROL.mrsFpcr, SCRATCH);
  assembler.access(ACCESS.strX, SCRATCH, SAVED_FPCR);
  assembler.setInt(SCRATCH, keepsSubnormals ? 0 : FLUSHING_FPCR);
  assembler.emit(CONTROL.msrFpcr, SCRATCH);
  return (frameBytes, poolPosition) => {
    // The stack pointer must stay a multiple of 16.
    assembler.fill(frameSize, (frameBytes + 15) & -16);
    assembler.fill(poolDistance, 4 * (poolPosition - origin));
  };
}

function emitEpilogue(assembler: Assembler, failures: readonly number[]): void {
  assembler.setInt(RESULT, 1);
  const exit = assembler.length;
  assembler.access(ACCESS.ldrX, SCRATCH, SAVED_FPCR);
  assembler.emit(CONTROL.msrFpcr, SCRATCH);
  assembler.addImmediate(SP, FRAME_POINTER, 0);
  moveSavedRegisters(assembler, PAIR.ldpX, PAIR.ldpD);
  assembler.addImmediate(SP, SP, SAVED_BYTES);
  assembler.emit(CONTROL.ret);
  if (failures.length === 0) return;
  for (const jump of failures) assembler.land(jump);
  assembler.setInt(RESULT, 0);
  assembler.land(assembler.jumpForward(ALWAYS), exit);
}

function assemble(code: KernelCode, hasFarJumps: boolean): Assembler {
  const assembler = new Assembler(hasFarJumps);
  const writer = new ArmWriter(assembler, code);
  selectInstructions(writer, code.body);
  const complete = emitPrologue(assembler, code);
  const frameBytes = emitBody(writer, code);
  emitEpilogue(assembler, writer.failures);
  assembler.align(16);
  complete(frameBytes, assembler.length);
  return assembler;
}

export function generateArmCode(code: KernelCode): Uint8Array {
  const near = assemble(code, false);
  return (near.length < CONDITIONAL_REACH ? near : assemble(code, true)).finish();
}

/** The thread that wrote a kernel flushed every core's cache, but `isb` alone drops what this core has fetched ahead. */
export function generateTrampoline(): Uint8Array {
  const assembler = new Assembler();
  assembler.emit(CONTROL.isb);
  assembler.emit(CONTROL.br, 0, ENTRY);
  return assembler.finish();
}
