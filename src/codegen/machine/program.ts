// A kernel between instruction selection and register allocation: machine operations on numbered values.
import { NONE, type Memory, type Operand } from './operands.js';

/** Among an operation's sources: its `address`. */
export const ADDRESSED = -2;

/** Writes the instruction. It must read all its operands before it writes `target`, which may be one of them. */
export type Emit = (target: number, operands: readonly Operand[], tied: number) => void;

export interface Operation {
  readonly kind: 'operation';
  readonly target: number;
  readonly sources: number[];
  /** Its base and index are values. */
  address: Memory | undefined;
  /** A bit for each source that may be in memory. At most one will be. */
  readonly inMemory: number;
  /** Where the instruction overwrites a source: a bit for each that it could be. `tied` tells `emit` which it is. */
  readonly ties: number;
  readonly emit: Emit;
  /** The sources, base and index. This and the rest are filled in by the liveness analysis. */
  reads: number[];
  position: number;
  /** A bit for each of `reads` whose value is not needed afterwards. */
  lastReads: number;
  isUnused: boolean;
}

export interface Loop {
  readonly kind: 'loop';
  readonly counter: number;
  readonly mayBeEmpty: boolean;
  readonly body: Node[];
}

export interface Branch {
  readonly kind: 'branch';
  /** Comes straight after the operation that sets the flags, and goes to `otherwise` on this condition. */
  readonly unless: number;
  readonly then: Node[];
  readonly otherwise: Node[];
}

export type Node = Operation | Loop | Branch;

export const INT_FILE = 0;
export const VECTOR_FILE = 1;

export interface Program {
  readonly body: Node[];
  /** For each value, which file of registers holds it. */
  readonly files: readonly number[];
  /** For the values that are constants, their bits. */
  readonly constants: readonly (readonly number[] | undefined)[];
}

const UNKNOWN: number[] = [];

export function operation(
  target: number,
  sources: number[],
  inMemory: number,
  ties: number,
  emit: Emit,
  address?: Memory,
): Operation {
  return {
    kind: 'operation',
    target,
    sources,
    address,
    inMemory,
    ties,
    emit,
    reads: UNKNOWN,
    position: NONE,
    lastReads: 0,
    isUnused: false,
  };
}
