// A program's writer that also hands out AVX-512's mask registers.
import { ProgramWriter } from '../machine/program-writer.js';
import type { Assembler } from './assembler.js';
import { X86Machine } from './machine.js';
import { VECTOR } from './opcodes.js';

/** k0 means no mask. */
export const SCRATCH_MASK = 1;
const KEPT_MASKS = [2, 3, 4, 5, 6, 7];

export class X86Writer extends ProgramWriter {
  /** The bits that each mask register holds throughout the kernel. */
  readonly masks = new Map<number, number>();
  readonly isAvx512: boolean;
  readonly lanes: number;

  constructor(
    readonly assembler: Assembler,
    valueCount: number,
  ) {
    super(new X86Machine(assembler), valueCount);
    this.isAvx512 = assembler.vectorBytes === 64;
    this.lanes = assembler.vectorBytes / 4;
  }

  /** Gives a function that readies a mask register with these bits, to be called just before the instruction. */
  mask(bits: number): () => number {
    if (!this.masks.has(bits) && this.masks.size < KEPT_MASKS.length) this.masks.set(bits, KEPT_MASKS[this.masks.size]);
    return () => this.masks.get(bits) ?? this.loadMask(SCRATCH_MASK, bits);
  }

  loadMask(register: number, bits: number): number {
    this.assembler.vex(VECTOR.kmovw, register, 0, this.assembler.constant([bits]));
    return register;
  }
}
