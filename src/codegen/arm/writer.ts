// A program's writer for A64, where only loads and stores have operands in memory.
import type { KernelCode } from '../ir.js';
import type { Memory } from '../machine/operands.js';
import { ProgramWriter } from '../machine/program-writer.js';
import { ADDRESSED, VECTOR_FILE } from '../machine/program.js';
import type { Assembler } from './assembler.js';
import { ArmMachine } from './machine.js';
import type { Access } from './opcodes.js';
import { findScalarFactors } from './scalar-factors.js';

export class ArmWriter extends ProgramWriter {
  /** The broadcasts that are loaded into the first lane alone. */
  readonly scalarFactors: ReadonlySet<number>;
  readonly #splats = new Map<number, number>();

  constructor(
    readonly assembler: Assembler,
    code: KernelCode,
  ) {
    super(new ArmMachine(assembler), code.registerCount);
    this.scalarFactors = findScalarFactors(code.body);
  }

  /** One instruction with up to two sources, in the usual layout. Gives `target`. */
  compute(opcode: number, target: number, ...sources: number[]): number {
    return this.add(target, sources, 0, 0, (register, operands) =>
      this.assembler.emit(opcode, register, operands[0] as number, operands[1] as number | undefined),
    );
  }

  load(access: Access, target: number, address: Memory): number {
    return this.add(
      target,
      [ADDRESSED],
      0,
      0,
      (register, operands) => this.assembler.access(access, register, operands[0] as Memory),
      address,
    );
  }

  /** A constant with this word in every lane. */
  splat(word: number): number {
    if (!this.#splats.has(word)) {
      const value = this.newValue(VECTOR_FILE);
      this.constants[value] = [word];
      this.#splats.set(word, value);
    }
    return this.#splats.get(word)!;
  }
}
