// Writes what lies between a kernel's prologue and its epilogue.
import { resourceExhausted } from '../../core/status.js';
import type { KernelCode } from '../ir.js';
import { Allocator } from './allocator.js';
import { Liveness } from './liveness.js';
import type { ProgramWriter } from './program-writer.js';
import { Registers } from './registers.js';

/** Half of the stack that koffi gives a call. */
const MAX_FRAME_BYTES = 1 << 19;

/** `writer` holds the instructions selected for `code`. Gives the bytes of stack that they need. */
export function emitBody(writer: ProgramWriter, code: KernelCode): number {
  const { machine } = writer;
  const program = writer.finish();
  const parameters = [code.args, code.tile, code.thread].map((register) => writer.markInt(register));
  const liveness = new Liveness(program, parameters);
  const registers = new Registers(machine, program, liveness);
  parameters.forEach((value, i) => registers.assign(machine.parameterRegisters[i], value, 1));
  registers.keepOnly(liveness.liveAtStart);
  new Allocator(machine, program, liveness, registers).emit(program.body);
  if (registers.frameBytes > MAX_FRAME_BYTES)
    throw resourceExhausted(`A kernel needs ${registers.frameBytes} bytes of stack, and may have ${MAX_FRAME_BYTES}`);
  return registers.frameBytes;
}
