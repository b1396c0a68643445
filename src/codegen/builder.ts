import { range } from '../core/shape.js';
import { ARGUMENT_BYTES } from './backend.js';
import type { Address, BinaryOp, Comparison, Instruction, IntOp, IntOperand, IntRegister } from './ir.js';
import type { KernelCode, Target, UnaryOp, VectorRegister } from './ir.js';

const float = new Float32Array(1);
const floatWord = new Int32Array(float.buffer);

export const at = (base: IntRegister, offset = 0, index?: IntRegister): Address => ({ base, offset, index });

/** Writes a kernel in the vector IR. A method gives a fresh register, unless it is told which one to write. */
export class Builder {
  #registerCount = 0;
  #block: Instruction[] = [];
  /** Constants come first in the kernel, so that every block can use them. */
  readonly #constants = new Map<string, Instruction & { op: 'constant' }>();
  readonly args = this.newInt();
  readonly tile = this.newInt();
  readonly thread = this.newInt();

  constructor(readonly target: Target) {}

  finish(): KernelCode {
    const { args, tile, thread } = this;
    return {
      args,
      tile,
      thread,
      body: [...this.#constants.values(), ...this.#block],
      registerCount: this.#registerCount,
    };
  }

  newInt(): IntRegister {
    return { kind: 'int', id: this.#registerCount++ };
  }

  newVector(): VectorRegister {
    return { kind: 'vector', id: this.#registerCount++ };
  }

  #write<I extends Instruction & { target: unknown }>(instruction: I): I['target'] {
    this.#block.push(instruction);
    return instruction.target;
  }

  #nested(write: () => void): Instruction[] {
    const outer = this.#block;
    const inner = (this.#block = []);
    write();
    this.#block = outer;
    return inner;
  }

  /** Writes `count` strands of code, an instruction of each in turn. None may use what another computes. */
  interleaved(count: number, write: (strand: number) => VectorRegister): VectorRegister[] {
    if (count === 1) return [write(0)];
    const results: VectorRegister[] = [];
    const strands = Array.from({ length: count }, (_, strand) => this.#nested(() => results.push(write(strand))));
    for (let i = 0; strands.some((strand) => i < strand.length); i++)
      for (const strand of strands) if (i < strand.length) this.#block.push(strand[i]);
    return results;
  }

  /** Makes the last instruction that `compute` writes put its result in `target`. */
  assign(target: VectorRegister, compute: () => VectorRegister): void {
    const result = compute();
    const last = this.#block.at(-1);
    if (last && 'target' in last && last.target === result)
      this.#block.push({ ...this.#block.pop(), target } as Instruction);
    else this.unary('move', result, target);
  }

  setInt(a: IntOperand, target = this.newInt()): IntRegister {
    return this.#write({ op: 'setInt', target, a });
  }

  int(kind: IntOp, a: IntRegister, b: IntOperand, target = this.newInt()): IntRegister {
    return this.#write({ op: 'int', kind, target, a, b });
  }

  /** Adds to `register` in place. */
  advance(register: IntRegister, by: IntOperand): void {
    if (by !== 0) this.int('add', register, by, register);
  }

  loadInt(address: Address): IntRegister {
    return this.#write({ op: 'loadInt', target: this.newInt(), address });
  }

  loadIndex(address: Address, limit: number): IntRegister {
    return this.#write({ op: 'loadIndex', target: this.newInt(), address, limit });
  }

  firstLane(mask: VectorRegister): IntRegister {
    return this.#write({ op: 'firstLane', target: this.newInt(), a: mask });
  }

  /** The address in one slot of the step's table of arguments. */
  argument(slot: number): IntRegister {
    return this.#write({ op: 'loadAddress', target: this.newInt(), address: at(this.args, ARGUMENT_BYTES * slot) });
  }

  arguments(count: number): IntRegister[] {
    return range(count).map((slot) => this.argument(slot));
  }

  repeat(count: IntOperand, body: () => void): void {
    if (count === 1) body();
    else if (count !== 0) this.#block.push({ op: 'repeat', count, body: this.#nested(body) });
  }

  branch(
    a: IntRegister,
    comparison: Comparison,
    b: IntOperand,
    then: () => void,
    otherwise: () => void = () => {},
  ): void {
    this.#block.push({ op: 'branch', comparison, a, b, then: this.#nested(then), otherwise: this.#nested(otherwise) });
  }

  /** The bits of each lane, or one word for all. */
  words(...words: number[]): VectorRegister {
    const signed = words.map((word) => word | 0);
    const key = signed.join();
    if (!this.#constants.has(key))
      this.#constants.set(key, { op: 'constant', target: this.newVector(), words: signed });
    return this.#constants.get(key)!.target;
  }

  /** A mask of the first `count` lanes. */
  firstLanes(count: number): VectorRegister {
    return this.words(...range(this.target.lanes).map((lane) => (lane < count ? -1 : 0)));
  }

  float(value: number): VectorRegister {
    float[0] = value;
    return this.words(floatWord[0]);
  }

  floats(values: readonly number[]): VectorRegister {
    return this.words(...new Int32Array(Float32Array.from(values).buffer));
  }

  load(address: Address, count = this.target.lanes, stride = 4, target = this.newVector()): VectorRegister {
    return this.#write({ op: 'load', target, address, count, stride });
  }

  broadcast(address: Address): VectorRegister {
    return this.load(address, 1, 0);
  }

  store(address: Address, a: VectorRegister, count = this.target.lanes): void {
    this.#block.push({ op: 'store', a, address, count });
  }

  prefetch(address: Address): void {
    this.#block.push({ op: 'prefetch', address });
  }

  unary(kind: UnaryOp, a: VectorRegister, target = this.newVector()): VectorRegister {
    return this.#write({ op: 'unary', kind, target, a });
  }

  binary(kind: BinaryOp, a: VectorRegister, b: VectorRegister, target = this.newVector()): VectorRegister {
    return this.#write({ op: 'binary', kind, target, a, b });
  }

  multiplyAdd(a: VectorRegister, b: VectorRegister, c: VectorRegister, target = this.newVector()): VectorRegister {
    return this.#write({ op: 'multiplyAdd', target, a, b, c });
  }

  select(mask: VectorRegister, b: VectorRegister, c: VectorRegister, target = this.newVector()): VectorRegister {
    return this.#write({ op: 'select', target, a: mask, b, c });
  }

  shift(a: VectorRegister, bits: number): VectorRegister {
    return this.#write({ op: 'shift', target: this.newVector(), a, bits });
  }

  exchange(a: VectorRegister, b: VectorRegister, distance: number, half: 'low' | 'high'): VectorRegister {
    return this.#write({ op: 'exchange', target: this.newVector(), a, b, distance, half });
  }
}
