// Instruction selection for control flow and integers.
import type { Address, Comparison, Instruction, IntOperand } from '../ir.js';
import { CONDITIONS, NONE, memory, type Memory } from './assembler.js';
import { DIGIT, INT } from './opcodes.js';
import type { ProgramWriter } from './program-writer.js';
import { ADDRESSED, INT_FILE } from './program.js';
import { selectLoad, selectStore } from './select-memory.js';
import { selectBinary, selectExchange, selectMultiplyAdd, selectSelect } from './select-vector.js';
import { selectShift, selectUnary } from './select-vector.js';

const OPPOSITES: Record<Comparison, number> = {
  less: CONDITIONS.greaterOrEqual,
  greaterOrEqual: CONDITIONS.less,
  equal: CONDITIONS.notEqual,
  notEqual: CONDITIONS.equal,
};

const memoryOf = ({ base, offset, index }: Address): Memory => memory(base.id, offset, index ? index.id : NONE);

function setInt(w: ProgramWriter, target: number, a: IntOperand): number {
  if (typeof a !== 'number') return w.copy(target, a.id);
  return w.add(target, [], 0, 0, (register) => w.assembler.setInt(register, a));
}

const valueOf = (w: ProgramWriter, a: IntOperand): number =>
  typeof a === 'number' ? setInt(w, w.newValue(INT_FILE), a) : a.id;

function fromAddress(w: ProgramWriter, opcode: number, target: number, address: Memory): number {
  return w.add(
    target,
    [ADDRESSED],
    0,
    0,
    (register, operands) => w.assembler.int(opcode, register, operands[0]),
    address,
  );
}

function multiply(w: ProgramWriter, target: number, a: number, b: number): number {
  return w.add(target, [a, b], 3, 3, (register, operands, tied) =>
    w.assembler.int(INT.imul, register, operands[1 - tied]),
  );
}

function multiplyByImmediate(w: ProgramWriter, target: number, a: number, b: number): number {
  return w.add(target, [a], 1, 0, (register, operands) =>
    w.assembler.intWithImmediate(INT.imulImmediate, register, operands[0], b),
  );
}

function subtract(w: ProgramWriter, target: number, a: number, b: number): number {
  return w.add(target, [a, b], 2, 1, (register, operands) => w.assembler.int(INT.sub, register, operands[1]));
}

/** Multiplies by the rounded-up reciprocal, which is exact for dividends to 2^31, and fits 64 bits. */
function divide(w: ProgramWriter, target: number, a: number, divisor: number): number {
  let shift = 32 - Math.clz32(divisor - 1);
  let scaled = a;
  if (divisor & (divisor - 1)) {
    shift += 31;
    const reciprocal = Number((1n << BigInt(shift)) / BigInt(divisor)) + 1;
    scaled = multiply(w, w.newValue(INT_FILE), a, valueOf(w, reciprocal));
  }
  return w.add(target, [scaled], 0, 1, (register) => {
    w.assembler.int(INT.shift, DIGIT.shr, register, 1);
    w.assembler.byte(shift);
  });
}

function selectInt(w: ProgramWriter, instruction: Instruction & { op: 'int' }): number {
  const [target, a, b] = [w.markInt(instruction.target), instruction.a.id, instruction.b];
  const isImmediate = typeof b === 'number';
  switch (instruction.kind) {
    case 'add':
      return fromAddress(w, INT.lea, target, isImmediate ? memory(a, b) : memory(a, 0, b.id));
    case 'subtract':
      if (isImmediate && b > -(2 ** 31)) return fromAddress(w, INT.lea, target, memory(a, -b | 0));
      return subtract(w, target, a, valueOf(w, b));
    case 'multiply':
      return isImmediate ? multiplyByImmediate(w, target, a, b) : multiply(w, target, a, b.id);
    case 'divide':
      return divide(w, target, a, b as number);
    case 'remainder': {
      const quotient = divide(w, w.newValue(INT_FILE), a, b as number);
      return subtract(w, target, a, multiplyByImmediate(w, quotient, quotient, b as number));
    }
    case 'min':
      return w.add(target, [a, valueOf(w, b)], 3, 3, (register, operands, tied) => {
        w.assembler.int(INT.cmp, register, operands[1 - tied]);
        w.assembler.int(INT.cmovg, register, operands[1 - tied]);
      });
  }
}

function selectLoadIndex(w: ProgramWriter, { target, address, limit }: Instruction & { op: 'loadIndex' }): void {
  const { assembler } = w;
  fromAddress(w, INT.movsxd, w.markInt(target), memoryOf(address));
  w.add(NONE, [target.id], 0, 0, (_, operands) => {
    // Unsigned, so that a negative index fails too.
    assembler.intWithImmediate(INT.immediate, DIGIT.cmp, operands[0], limit);
    w.failures.push(assembler.jumpForward(CONDITIONS.aboveOrEqual));
  });
}

function selectRepeat(w: ProgramWriter, { count, body }: Instruction & { op: 'repeat' }): void {
  const counter = setInt(w, w.newValue(INT_FILE), count);
  const mayBeEmpty = typeof count !== 'number' || count < 1;
  w.push({ kind: 'loop', counter, mayBeEmpty, body: w.nested(() => selectInstructions(w, body)) });
}

function selectBranch(w: ProgramWriter, { a, b, comparison, ...arms }: Instruction & { op: 'branch' }): void {
  const { assembler } = w;
  if (typeof b === 'number')
    w.add(NONE, [a.id], 1, 0, (_, operands) => assembler.intWithImmediate(INT.immediate, DIGIT.cmp, operands[0], b));
  else w.add(NONE, [a.id, b.id], 2, 0, (_, operands) => assembler.int(INT.cmp, operands[0] as number, operands[1]));
  const [then, otherwise] = [arms.then, arms.otherwise].map((arm) => w.nested(() => selectInstructions(w, arm)));
  w.push({ kind: 'branch', unless: OPPOSITES[comparison], then, otherwise });
}

function selectPrefetch(w: ProgramWriter, address: Memory): void {
  w.add(
    NONE,
    [ADDRESSED],
    0,
    0,
    (_, operands) => w.assembler.int(INT.prefetch, DIGIT.prefetcht1, operands[0]),
    address,
  );
}

function selectInstruction(w: ProgramWriter, instruction: Instruction): unknown {
  switch (instruction.op) {
    case 'multiplyAdd':
      return selectMultiplyAdd(w, instruction);
    case 'binary':
      return selectBinary(w, instruction);
    case 'load':
      return selectLoad(w, instruction.target.id, memoryOf(instruction.address), instruction.count, instruction.stride);
    case 'store':
      return selectStore(w, instruction.a.id, memoryOf(instruction.address), instruction.count);
    case 'unary':
      return selectUnary(w, instruction);
    case 'select':
      return selectSelect(w, instruction);
    case 'shift':
      return selectShift(w, instruction);
    case 'exchange':
      return selectExchange(w, instruction);
    case 'constant':
      return (w.constants[instruction.target.id] = instruction.words);
    case 'setInt':
      return setInt(w, w.markInt(instruction.target), instruction.a);
    case 'int':
      return selectInt(w, instruction);
    case 'loadInt':
      return fromAddress(w, INT.movsxd, w.markInt(instruction.target), memoryOf(instruction.address));
    case 'loadAddress':
      return fromAddress(w, INT.load, w.markInt(instruction.target), memoryOf(instruction.address));
    case 'loadIndex':
      return selectLoadIndex(w, instruction);
    case 'prefetch':
      return selectPrefetch(w, memoryOf(instruction.address));
    case 'repeat':
      return selectRepeat(w, instruction);
    case 'branch':
      return selectBranch(w, instruction);
  }
}

export function selectInstructions(w: ProgramWriter, instructions: readonly Instruction[]): void {
  for (let i = 0; i < instructions.length; i++) selectInstruction(w, instructions[i]);
}
