// The vector IR. Registers are virtual and mutable, control flow is structured, and every vector lane is 32 bits.
// The operations on doubles take each two lanes as one float64.

/** Holds an address or a signed count: 64 bits in machine code, 32 in WebAssembly. */
export interface IntRegister {
  readonly kind: 'int';
  readonly id: number;
}

/** Lanes of float32, of int32, or of masks, which are all ones or all zeros. */
export interface VectorRegister {
  readonly kind: 'vector';
  readonly id: number;
}

export type Register = IntRegister | VectorRegister;
/** An immediate fits in 32 signed bits. */
export type IntOperand = IntRegister | number;

/** `base + index + offset`, in bytes. `index` and `offset` may be negative. Vectors need no alignment past 4. */
export interface Address {
  readonly base: IntRegister;
  readonly index?: IntRegister;
  readonly offset: number;
}

/** `min` is signed. `divide` and `remainder` take operands from 0 to 2^31, and the divisor is an immediate. */
export type IntOp = 'add' | 'subtract' | 'multiply' | 'divide' | 'remainder' | 'min';

/** Signed. */
export type Comparison = 'less' | 'equal' | 'greaterOrEqual' | 'notEqual';

export type UnaryOp =
  | 'move'
  | 'sqrt'
  | 'floor'
  | 'ceil'
  | 'roundToEven'
  /** Truncates. NaN and what is out of range give -2^31, as in TensorFlow on x86. */
  | 'floatToInt'
  | 'intToFloat'
  /** From the floats in the first half of the lanes to doubles, and back. Further lanes are then zero. */
  | 'widen'
  | 'narrow'
  | 'sqrtDouble';

export type BinaryOp =
  | 'add'
  | 'subtract'
  | 'multiply'
  | 'divide'
  /** `a < b ? a : b` and `a > b ? a : b`: a NaN in either gives `b`. */
  | 'min'
  | 'max'
  /** These three give masks, and are false for NaN. */
  | 'equal'
  | 'less'
  | 'lessOrEqual'
  | 'and'
  | 'or'
  | 'xor'
  | 'addInt'
  | 'subtractInt'
  | 'multiplyInt'
  | 'minInt'
  | 'maxInt'
  | 'equalInt'
  | 'lessInt'
  | 'addDouble'
  | 'subtractDouble'
  | 'multiplyDouble'
  | 'divideDouble';

/** A target may read and write the same register in one instruction. */
export type Instruction =
  | { readonly op: 'setInt'; readonly target: IntRegister; readonly a: IntOperand }
  | {
      readonly op: 'int';
      readonly kind: IntOp;
      readonly target: IntRegister;
      readonly a: IntRegister;
      readonly b: IntOperand;
    }
  /** Reads a signed 32-bit integer. */
  | { readonly op: 'loadInt'; readonly target: IntRegister; readonly address: Address }
  /** Reads an address from an 8-byte slot. */
  | { readonly op: 'loadAddress'; readonly target: IntRegister; readonly address: Address }
  /** As `loadInt`, but unless the value is from 0 up to `limit` the kernel stops and fails. */
  | { readonly op: 'loadIndex'; readonly target: IntRegister; readonly address: Address; readonly limit: number }
  /** Zero if the first lane of the mask `a` is clear, and otherwise not. */
  | { readonly op: 'firstLane'; readonly target: IntRegister; readonly a: VectorRegister }
  /** Runs `body` `count` times, which may be none. `count` is read once. */
  | { readonly op: 'repeat'; readonly count: IntOperand; readonly body: readonly Instruction[] }
  | {
      readonly op: 'branch';
      readonly comparison: Comparison;
      readonly a: IntRegister;
      readonly b: IntOperand;
      readonly then: readonly Instruction[];
      readonly otherwise: readonly Instruction[];
    }
  /** The bits of each lane, or one word for all. Its register is never written again, so it need not be kept. */
  | { readonly op: 'constant'; readonly target: VectorRegister; readonly words: readonly number[] }
  /**
   * Reads `count` lanes that lie `stride` bytes apart, and touches no other memory. Further lanes hold anything.
   * A stride of 0 fills every lane, whatever `count` is.
   */
  | {
      readonly op: 'load';
      readonly target: VectorRegister;
      readonly address: Address;
      readonly count: number;
      readonly stride: number;
    }
  /** Writes the first `count` lanes side by side, and touches no other memory. */
  | { readonly op: 'store'; readonly a: VectorRegister; readonly address: Address; readonly count: number }
  /** A hint to bring one line into the second-level cache. Any address will do. */
  | { readonly op: 'prefetch'; readonly address: Address }
  | { readonly op: 'unary'; readonly kind: UnaryOp; readonly target: VectorRegister; readonly a: VectorRegister }
  | {
      readonly op: 'binary';
      readonly kind: BinaryOp;
      readonly target: VectorRegister;
      readonly a: VectorRegister;
      readonly b: VectorRegister;
    }
  /** `a * b + c`, rounded once where the target can. */
  | {
      readonly op: 'multiplyAdd';
      readonly target: VectorRegister;
      readonly a: VectorRegister;
      readonly b: VectorRegister;
      readonly c: VectorRegister;
    }
  /** `a ? b : c`, where `a` is a mask. */
  | {
      readonly op: 'select';
      readonly target: VectorRegister;
      readonly a: VectorRegister;
      readonly b: VectorRegister;
      readonly c: VectorRegister;
    }
  /** To the left by `bits`; if that is negative, to the right, keeping the sign. */
  | { readonly op: 'shift'; readonly target: VectorRegister; readonly a: VectorRegister; readonly bits: number }
  /**
   * One step of a transpose; `distance` is a power of two below the lane count. With `d` for it, lane `i` is
   * `i & d ? b[i - d] : a[i]` in the low half, and `i & d ? b[i] : a[i + d]` in the high half.
   */
  | {
      readonly op: 'exchange';
      readonly target: VectorRegister;
      readonly a: VectorRegister;
      readonly b: VectorRegister;
      readonly distance: number;
      readonly half: 'low' | 'high';
    };

export type InstructionOf<Op extends Instruction['op']> = Extract<Instruction, { op: Op }>;

/** A function that computes one tile of a step. Every register is written before it is read. */
export interface KernelCode {
  /** The address of the step's table of arguments. */
  readonly args: IntRegister;
  readonly tile: IntRegister;
  /** From 0 up to the thread count; no two running tiles have the same. */
  readonly thread: IntRegister;
  readonly body: readonly Instruction[];
  /** Ids are below this, and the two kinds share none. */
  readonly registerCount: number;
  /** Otherwise machine code takes them as zero, as TensorFlow does. */
  readonly keepsSubnormals?: boolean;
}

/** What a kernel may know of the processor. */
export interface Target {
  readonly name: 'wasm' | 'avx2' | 'avx512' | 'neon';
  readonly lanes: number;
  /** How many vectors can be live before some spill. */
  readonly vectorRegisters: number;
  readonly hasFusedMultiplyAdd: boolean;
  /** An engine allocates the registers. It does all of a block's loads first, and gives each broadcast a pointer. */
  readonly loadsEarly?: boolean;
  /** The second-level cache delivers one stream of whole lines more quickly than several. */
  readonly prefersOneStream?: boolean;
  /** It can do as many additions as multiply-adds, and both at once. */
  readonly hasSpareAdders?: boolean;
  /** Bytes of first- and second-level data cache for each core. */
  readonly l1Bytes: number;
  readonly l2Bytes: number;
}
