// The parts of WebAssembly's binary format that a kernel needs.

// prettier-ignore
export const OP = {
  loop: 0x03, if: 0x04, else: 0x05, end: 0x0b, brIf: 0x0d, return: 0x0f, select: 0x1b,
  get: 0x20, set: 0x21, tee: 0x22, load: 0x28, const: 0x41,
  equal: 0x46, notEqual: 0x47, less: 0x48, greater: 0x4a, greaterOrEqual: 0x4e, aboveOrEqual: 0x4f,
  add: 0x6a, subtract: 0x6b, multiply: 0x6c, divide: 0x6e, remainder: 0x70,
};

/** These follow a prefix. Where the vector IR has the same operation, they have its name. */
// prettier-ignore
export const SIMD = {
  load: 0x00, load32Splat: 0x09, load32Lane: 0x56, load32Zero: 0x5c, load64Zero: 0x5d,
  store: 0x0b, store32Lane: 0x5a, store64Lane: 0x5b, const: 0x0c, shuffle: 0x0d, extractLane: 0x1b,
  equalInt: 0x37, lessInt: 0x39, equal: 0x41, less: 0x43, lessOrEqual: 0x45,
  and: 0x4e, or: 0x50, xor: 0x51, bitselect: 0x52, ceil: 0x67, floor: 0x68, roundToEven: 0x6a,
  shiftLeft: 0xab, shiftRight: 0xac, addInt: 0xae, subtractInt: 0xb1, multiplyInt: 0xb5, minInt: 0xb6, maxInt: 0xb8,
  sqrt: 0xe3, add: 0xe4, subtract: 0xe5, multiply: 0xe6, divide: 0xe7, pmin: 0xea, pmax: 0xeb,
  narrow: 0x5e, widen: 0x5f, sqrtDouble: 0xef, addDouble: 0xf0, subtractDouble: 0xf1, multiplyDouble: 0xf2, divideDouble: 0xf3,
  truncateSaturating: 0xf8, intToFloat: 0xfa, relaxedMultiplyAdd: 0x105,
};

export const [I32, V128, NO_RESULT] = [0x7f, 0x7b, 0x40];
export const PAGE_BYTES = 1 << 16;
export const MAX_PAGES = 1 << 16;
/** The arguments, the tile, the thread and the address of the constants. */
export const PARAMETER_COUNT = 4;

const SIMD_PREFIX = 0xfd;
const HEADER = [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const SECTIONS = { type: 1, import: 2, function: 3, export: 7, code: 10 };
const [FUNCTION_TYPE, FUNCTION_KIND, MEMORY_KIND, SHARED_WITH_MAXIMUM] = [0x60, 0, 2, 3];

export class ByteWriter {
  readonly bytes: number[] = [];

  op(...bytes: number[]): this {
    this.bytes.push(...bytes);
    return this;
  }

  unsigned(value: number): this {
    for (; value >= 0x80; value >>>= 7) this.bytes.push((value & 0x7f) | 0x80);
    this.bytes.push(value);
    return this;
  }

  int(value: number): this {
    this.bytes.push(OP.const);
    for (; value < -0x40 || value >= 0x40; value >>= 7) this.bytes.push((value & 0x7f) | 0x80);
    this.bytes.push(value & 0x7f);
    return this;
  }

  /** `op` is get, set or tee. */
  local(op: number, index: number): this {
    this.bytes.push(op);
    return this.unsigned(index);
  }

  simd(code: number): this {
    this.bytes.push(SIMD_PREFIX);
    return this.unsigned(code);
  }

  /** Follows a load or store, and promises no alignment. */
  offset(offset: number): this {
    this.bytes.push(0);
    return this.unsigned(offset);
  }
}

/** Runs of bytes, which are joined only at the end because the code is long. */
type Chunks = readonly ArrayLike<number>[];

const lengthOf = (chunks: Chunks): number => chunks.reduce((sum, chunk) => sum + chunk.length, 0);
const unsigned = (value: number): number[] => new ByteWriter().unsigned(value).bytes;
const sized = (...chunks: Chunks): Chunks => [unsigned(lengthOf(chunks)), ...chunks];
const name = (text: string): Chunks => sized(new TextEncoder().encode(text));
const sectionOfOne = (id: number, ...entry: Chunks): Chunks => [[id], ...sized([1], ...entry)];

/** A module that imports `heap.memory` and exports one function, `run`. `locals` are the types after the parameters. */
export function moduleOf(locals: readonly number[], code: readonly number[]): Uint8Array<ArrayBuffer> {
  const parameters = new Uint8Array(PARAMETER_COUNT).fill(I32);
  const limits = [SHARED_WITH_MAXIMUM, 0, ...unsigned(MAX_PAGES)];
  // Each declaration is a count of 1 and a type.
  const declarations = new Uint8Array(2 * locals.length).fill(1);
  locals.forEach((type, i) => (declarations[2 * i + 1] = type));
  const chunks = [
    HEADER,
    ...sectionOfOne(SECTIONS.type, [FUNCTION_TYPE], ...sized(parameters), ...sized([I32])),
    ...sectionOfOne(SECTIONS.import, ...name('heap'), ...name('memory'), [MEMORY_KIND], limits),
    ...sectionOfOne(SECTIONS.function, [0]),
    ...sectionOfOne(SECTIONS.export, ...name('run'), [FUNCTION_KIND, 0]),
    ...sectionOfOne(SECTIONS.code, ...sized(unsigned(locals.length), declarations, code, [OP.end])),
  ];
  const module = new Uint8Array(lengthOf(chunks));
  let offset = 0;
  for (const chunk of chunks) {
    module.set(chunk, offset);
    offset += chunk.length;
  }
  return module;
}

export type WasmFunction = (args: number, tile: number, thread: number, constants: number) => number;

export function instantiate(bytes: Uint8Array<ArrayBuffer>, memory: WebAssembly.Memory): WasmFunction {
  return new WebAssembly.Instance(new WebAssembly.Module(bytes), { heap: { memory } }).exports.run as WasmFunction;
}
