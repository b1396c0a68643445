// The A64 instructions that kernels use, by their mnemonics, with every operand field zero.

/** Vector instructions on three registers. They work on four 32-bit lanes, or on bits, unless a name says otherwise. */
export const VECTOR = {
  fadd: 0x4e20d400,
  fsub: 0x4ea0d400,
  fmul: 0x6e20dc00,
  fdiv: 0x6e20fc00,
  faddDoubles: 0x4e60d400,
  fsubDoubles: 0x4ee0d400,
  fmulDoubles: 0x6e60dc00,
  fdivDoubles: 0x6e60fc00,
  fmla: 0x4e20cc00,
  /** Multiplies by the first lane of the last register. */
  fmlaByLane: 0x4f801000,
  fcmeq: 0x4e20e400,
  fcmge: 0x6e20e400,
  fcmgt: 0x6ea0e400,
  and: 0x4e201c00,
  orr: 0x4ea01c00,
  eor: 0x6e201c00,
  bsl: 0x6e601c00,
  bit: 0x6ea01c00,
  bif: 0x6ee01c00,
  add: 0x4ea08400,
  sub: 0x6ea08400,
  mul: 0x4ea09c00,
  smin: 0x4ea06c00,
  smax: 0x4ea06400,
  cmeq: 0x6ea08c00,
  cmgt: 0x4ea03400,
  trn1: 0x4e802800,
  trn2: 0x4e806800,
  trn1Pairs: 0x4ec02800,
  trn2Pairs: 0x4ec06800,
} as const;

/** Vector instructions on two registers. */
export const UNARY = {
  fsqrt: 0x6ea1f800,
  frintm: 0x4e219800,
  frintp: 0x4ea18800,
  frintn: 0x4e218800,
  fcvtzs: 0x4ea1b800,
  scvtf: 0x4e21d800,
  fcvtl: 0x0e617800,
  fcvtn: 0x0e616800,
  fsqrtDoubles: 0x6ee1f800,
} as const;

/** `fmov w, s` */
export const FMOV_TO_INT = 0x1e260000;
/** `movi v.2d, #0` */
export const MOVI_ZERO = 0x6f00e400;

/** To the left by `bits`; if that is negative, to the right, keeping the sign. */
export const shiftBy = (bits: number): number =>
  bits < 0 ? 0x4f000400 + ((64 + bits) << 16) : 0x4f205400 + (bits << 16);

/** 64-bit instructions on three registers. Register 31 is zero. */
export const INT = {
  add: 0x8b000000,
  /** Here the first two may be the stack pointer. */
  addExtended: 0x8b206000,
  sub: 0xcb000000,
  subs: 0xeb000000,
  orr: 0xaa000000,
  mul: 0x9b007c00,
  udiv: 0x9ac00800,
  cselIfLess: 0x9a80b000,
} as const;

/** 64-bit instructions with an immediate of 12 bits. Register 31 is the stack pointer, but zero as the result of `subs`. */
export const IMMEDIATE = { add: 0x91000000, sub: 0xd1000000, subs: 0xf1000000 } as const;

/** 64-bit moves of 16 bits. */
export const WIDE = { movn: 0x92800000, movz: 0xd2800000, movk: 0xf2800000 } as const;

/** A load or store, in its form with an unscaled offset. */
export interface Access {
  readonly code: number;
  readonly bytes: number;
}

export const ACCESS = {
  ldrX: { code: 0xf8400000, bytes: 8 },
  strX: { code: 0xf8000000, bytes: 8 },
  ldrsw: { code: 0xb8800000, bytes: 4 },
  prfm: { code: 0xf8800000, bytes: 8 },
  ldrS: { code: 0xbc400000, bytes: 4 },
  strS: { code: 0xbc000000, bytes: 4 },
  ldrD: { code: 0xfc400000, bytes: 8 },
  strD: { code: 0xfc000000, bytes: 8 },
  ldrQ: { code: 0x3cc00000, bytes: 16 },
  strQ: { code: 0x3c800000, bytes: 16 },
} as const satisfies Record<string, Access>;

/** In place of the register of `prfm`: for loading, into the second level, to keep. */
export const PLDL2KEEP = 2;

/** Loads and stores of 32 bits, which take neither an offset nor an index. */
export const LANE = { ld1: 0x0d408000, st1: 0x0d008000, ld1r: 0x4d40c800 } as const;

/** Loads and stores of two 64-bit registers. */
export const PAIR = { stpX: 0xa9000000, ldpX: 0xa9400000, stpD: 0x6d000000, ldpD: 0x6d400000 } as const;

export const CONTROL = {
  b: 0x14000000,
  bCond: 0x54000000,
  br: 0xd61f0000,
  ret: 0xd65f03c0,
  adr: 0x10000000,
  nop: 0xd503201f,
  isb: 0xd5033fdf,
  mrsFpcr: 0xd53b4400,
  msrFpcr: 0xd51b4400,
} as const;

/** Flipping the lowest bit gives the opposite. */
export const CONDITIONS = {
  equal: 0x0,
  notEqual: 0x1,
  aboveOrEqual: 0x2,
  greaterOrEqual: 0xa,
  less: 0xb,
  lessOrEqual: 0xd,
} as const;
