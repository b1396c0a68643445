// Turns a kernel into a WebAssembly module. Each register is a local, and the engine allocates the real ones.
import type { Address, Instruction, InstructionOf, IntOperand, KernelCode, Register, VectorRegister } from '../ir.js';
import { ByteWriter, I32, NO_RESULT, OP, PARAMETER_COUNT, SIMD, V128, moduleOf } from './binary.js';
import { FIRST_ADDRESS } from './heap.js';

export const LANES = 4;
const CONSTANTS_PARAMETER = 3;
const INT_MIN = 1 << 31;
const TWO_TO_THE_31 = 0x4f000000;

class Generator {
  readonly out = new ByteWriter();
  readonly localTypes: number[] = [];
  readonly constants: number[] = [];
  readonly #locals: Int32Array;

  constructor(
    code: KernelCode,
    private readonly hasRelaxedMultiplyAdd: boolean,
  ) {
    this.#locals = new Int32Array(code.registerCount).fill(-1);
    [code.args, code.tile, code.thread].forEach(({ id }, index) => (this.#locals[id] = index));
  }

  block(instructions: readonly Instruction[]): void {
    for (const instruction of instructions) {
      this.#instruction(instruction);
      if ('target' in instruction) this.out.local(OP.set, this.#local(instruction.target));
    }
  }

  #newLocal(type: number): number {
    return PARAMETER_COUNT + this.localTypes.push(type) - 1;
  }

  #local({ id, kind }: Register): number {
    if (this.#locals[id] < 0) this.#locals[id] = this.#newLocal(kind === 'int' ? I32 : V128);
    return this.#locals[id];
  }

  #push(...operands: (IntOperand | VectorRegister)[]): ByteWriter {
    for (const operand of operands) {
      if (typeof operand === 'number') this.out.int(operand | 0);
      else this.out.local(OP.get, this.#local(operand));
    }
    return this.out;
  }

  /** Gives the offset that is left for the instruction to add. */
  #pushAddress({ base, index, offset }: Address, further = 0): number {
    this.#push(base);
    if (index) this.#push(index).op(OP.add);
    const total = offset + further;
    if (total >= 0 && total <= FIRST_ADDRESS) return total;
    this.#push(total).op(OP.add);
    return 0;
  }

  /** Constants are loaded, because V8 rebuilds a `v128.const` from integers in every iteration of a loop. */
  #pushConstant(words: readonly number[]): ByteWriter {
    const { out, constants } = this;
    if (words.every((word) => word === 0)) return out.simd(SIMD.const).op(...new Uint8Array(16));
    out.local(OP.get, CONSTANTS_PARAMETER);
    out.simd(words.length === 1 ? SIMD.load32Splat : SIMD.load).offset(4 * constants.length);
    constants.push(...words);
    return out;
  }

  /** Leaves the result, if there is one, on the stack. */
  #instruction(instruction: Instruction): unknown {
    const { out } = this;
    switch (instruction.op) {
      case 'setInt':
        return this.#push(instruction.a);
      case 'int': {
        const { kind, a, b } = instruction;
        return kind === 'min' ? this.#push(a, b, a, b).op(OP.less, OP.select) : this.#push(a, b).op(OP[kind]);
      }
      case 'loadInt':
      case 'loadAddress':
      case 'loadIndex':
        return this.#loadInt(instruction);
      case 'firstLane':
        return this.#push(instruction.a).simd(SIMD.extractLane).op(0);
      case 'repeat':
        return this.#repeat(instruction);
      case 'branch':
        this.#push(instruction.a, instruction.b).op(OP[instruction.comparison], OP.if, NO_RESULT);
        this.block(instruction.then);
        out.op(OP.else);
        this.block(instruction.otherwise);
        return out.op(OP.end);
      case 'constant':
        return this.#pushConstant(instruction.words);
      case 'load':
        return this.#load(instruction);
      case 'store':
        return this.#store(instruction);
      case 'prefetch':
        return undefined;
      case 'unary':
        return this.#unary(instruction);
      case 'binary': {
        const { kind, a, b } = instruction;
        if (kind !== 'min' && kind !== 'max') return this.#push(a, b).simd(SIMD[kind]);
        return this.#push(b, a).simd(kind === 'min' ? SIMD.pmin : SIMD.pmax);
      }
      case 'multiplyAdd': {
        const { a, b, c } = instruction;
        if (this.hasRelaxedMultiplyAdd) return this.#push(a, b, c).simd(SIMD.relaxedMultiplyAdd);
        return this.#push(c, a, b).simd(SIMD.multiply).simd(SIMD.add);
      }
      case 'select':
        return this.#push(instruction.b, instruction.c, instruction.a).simd(SIMD.bitselect);
      case 'shift': {
        const { a, bits } = instruction;
        return this.#push(a, Math.abs(bits)).simd(bits < 0 ? SIMD.shiftRight : SIMD.shiftLeft);
      }
      case 'exchange':
        return this.#exchange(instruction);
    }
  }

  #loadInt(instruction: InstructionOf<'loadInt' | 'loadAddress' | 'loadIndex'>): void {
    const offset = this.#pushAddress(instruction.address);
    this.out.op(OP.load).offset(offset);
    if (instruction.op !== 'loadIndex') return;
    this.out.local(OP.tee, this.#local(instruction.target));
    this.#push(instruction.limit).op(OP.aboveOrEqual, OP.if, NO_RESULT).int(0).op(OP.return, OP.end);
    this.#push(instruction.target);
  }

  #repeat({ count, body }: InstructionOf<'repeat'>): void {
    const counter = this.#newLocal(I32);
    this.#push(count).local(OP.tee, counter).int(0).op(OP.greater, OP.if, NO_RESULT, OP.loop, NO_RESULT);
    this.block(body);
    this.out.local(OP.get, counter).int(1).op(OP.subtract).local(OP.tee, counter).op(OP.brIf, 0, OP.end, OP.end);
  }

  #load({ address, count, stride }: InstructionOf<'load'>): void {
    const together = stride === 0 ? count : stride !== 4 ? 1 : count === 3 ? 2 : count;
    const first = stride === 0 ? SIMD.load32Splat : [SIMD.load32Zero, SIMD.load64Zero, SIMD.load][together >> 1];
    // A lane's address goes on the stack below the vector that it is loaded into.
    const offsets: number[] = [];
    for (let lane = count - 1; lane >= together; lane--) offsets[lane] = this.#pushAddress(address, lane * stride);
    const offset = this.#pushAddress(address);
    this.out.simd(first).offset(offset);
    for (let lane = together; lane < count; lane++) this.out.simd(SIMD.load32Lane).offset(offsets[lane]).op(lane);
  }

  #store({ a, address, count }: InstructionOf<'store'>): void {
    const store = (code: number, further: number): ByteWriter => {
      const offset = this.#pushAddress(address, further);
      return this.#push(a).simd(code).offset(offset);
    };
    if (count === LANES) store(SIMD.store, 0);
    if (count & 2) store(SIMD.store64Lane, 0).op(0);
    if (count & 1) store(SIMD.store32Lane, 4 * (count - 1)).op(count - 1);
  }

  #unary({ kind, a }: InstructionOf<'unary'>): void {
    this.#push(a);
    if (kind === 'move') return;
    this.out.simd(kind === 'floatToInt' ? SIMD.truncateSaturating : SIMD[kind]);
    if (kind !== 'floatToInt') return;
    this.#pushConstant([INT_MIN]);
    this.#push(a);
    this.#pushConstant([TWO_TO_THE_31]).simd(SIMD.less).simd(SIMD.bitselect);
  }

  #exchange({ a, b, distance, half }: InstructionOf<'exchange'>): void {
    this.#push(a, b).simd(SIMD.shuffle);
    for (let lane = 0; lane < LANES; lane++) {
      const source = (lane & distance ? LANES + lane - distance : lane) + (half === 'low' ? 0 : distance);
      for (let byte = 0; byte < 4; byte++) this.out.op(4 * source + byte);
    }
  }
}

/** The function must be given the address of `constants`. */
export function generateModule(
  code: KernelCode,
  hasRelaxedMultiplyAdd: boolean,
): { readonly module: Uint8Array<ArrayBuffer>; readonly constants: readonly number[] } {
  const generator = new Generator(code, hasRelaxedMultiplyAdd);
  generator.block(code.body);
  return { module: moduleOf(generator.localTypes, generator.out.int(1).bytes), constants: generator.constants };
}
