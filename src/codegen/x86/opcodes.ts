// The instructions that kernels use, by their mnemonics. VEX and EVEX share an opcode unless a comment says otherwise.
import type { VectorOpcode } from './assembler.js';

const PREFIXES = ['', '66', 'F3', 'F2'] as const;
const MAPS = ['', '0F', '0F38', '0F3A'] as const;

function opcode(
  prefix: (typeof PREFIXES)[number],
  map: (typeof MAPS)[number],
  code: number,
  { w = 0, width = 0, memoryBytes = 0 } = {},
): VectorOpcode {
  return { prefix: PREFIXES.indexOf(prefix), map: MAPS.indexOf(map), code, w, width, memoryBytes };
}

const ONE_LANE = { width: 16, memoryBytes: 4 };
const DOUBLES = { w: 1 };

export const VECTOR = {
  vmovaps: opcode('', '0F', 0x28),
  vmovups: opcode('', '0F', 0x10),
  vmovupsStore: opcode('', '0F', 0x11),
  vbroadcastss: opcode('66', '0F38', 0x18, { memoryBytes: 4 }),
  vinsertps: opcode('66', '0F3A', 0x21, ONE_LANE),
  vextractps: opcode('66', '0F3A', 0x17, ONE_LANE),
  /** vinsertf32x4 with EVEX. */
  vinsertf128: opcode('66', '0F3A', 0x18, { memoryBytes: 16 }),
  /** vextractf32x4 with EVEX. */
  vextractf128: opcode('66', '0F3A', 0x19, { memoryBytes: 16 }),
  vsqrtps: opcode('', '0F', 0x51),
  /** vrndscaleps with EVEX. */
  vroundps: opcode('66', '0F3A', 0x08),
  vcvttps2dq: opcode('F3', '0F', 0x5b),
  vcvtdq2ps: opcode('', '0F', 0x5b),
  vaddps: opcode('', '0F', 0x58),
  vsubps: opcode('', '0F', 0x5c),
  vmulps: opcode('', '0F', 0x59),
  vdivps: opcode('', '0F', 0x5e),
  vminps: opcode('', '0F', 0x5d),
  vmaxps: opcode('', '0F', 0x5f),
  vcmpps: opcode('', '0F', 0xc2),
  vandps: opcode('', '0F', 0x54),
  vorps: opcode('', '0F', 0x56),
  vxorps: opcode('', '0F', 0x57),
  vpaddd: opcode('66', '0F', 0xfe),
  vpsubd: opcode('66', '0F', 0xfa),
  vpmulld: opcode('66', '0F38', 0x40),
  vpminsd: opcode('66', '0F38', 0x39),
  vpmaxsd: opcode('66', '0F38', 0x3d),
  vpcmpeqd: opcode('66', '0F', 0x76),
  vpcmpgtd: opcode('66', '0F', 0x66),
  /** vpslld with the digit 6, vpsrad with 4. */
  shift: opcode('66', '0F', 0x72),
  vfmadd132ps: opcode('66', '0F38', 0x98),
  vfmadd213ps: opcode('66', '0F38', 0xa8),
  vfmadd231ps: opcode('66', '0F38', 0xb8),
  vshufps: opcode('', '0F', 0xc6),
  vmovsldup: opcode('F3', '0F', 0x12),
  vmovshdup: opcode('F3', '0F', 0x16),
  vcvtps2pd: opcode('', '0F', 0x5a),
  vcvtpd2ps: opcode('66', '0F', 0x5a, DOUBLES),
  vsqrtpd: opcode('66', '0F', 0x51, DOUBLES),
  vaddpd: opcode('66', '0F', 0x58, DOUBLES),
  vsubpd: opcode('66', '0F', 0x5c, DOUBLES),
  vmulpd: opcode('66', '0F', 0x59, DOUBLES),
  vdivpd: opcode('66', '0F', 0x5e, DOUBLES),

  // Only with VEX.
  vblendps: opcode('66', '0F3A', 0x0c),
  vblendvps: opcode('66', '0F3A', 0x4a),
  vperm2f128: opcode('66', '0F3A', 0x06),
  kmovw: opcode('', '0F', 0x90, { width: 16 }),
  /** vldmxcsr with the digit 2, vstmxcsr with 3. */
  mxcsr: opcode('', '0F', 0xae, { width: 16 }),

  // Only with EVEX.
  vpmovm2d: opcode('F3', '0F38', 0x38),
  vpternlogd: opcode('66', '0F3A', 0x25),
  vshuff32x4: opcode('66', '0F3A', 0x23),
  vextractf64x4: opcode('66', '0F3A', 0x1b, { ...DOUBLES, memoryBytes: 32 }),
};

/** By lane count: vmovss, vmovsd and the narrow forms of vmovups. */
const pieces = (code: number): ReadonlyMap<number, VectorOpcode> =>
  new Map([
    [1, opcode('F3', '0F', code, ONE_LANE)],
    [2, opcode('F2', '0F', code, { w: 1, width: 16, memoryBytes: 8 })],
    [4, opcode('', '0F', code, { width: 16 })],
    [8, opcode('', '0F', code, { width: 32 })],
  ]);

export const PIECE_LOADS = pieces(0x10);
export const PIECE_STORES = pieces(0x11);

export const INT = {
  load: 0x8b,
  store: 0x89,
  movsxd: 0x63,
  lea: 0x8d,
  sub: 0x2b,
  cmp: 0x3b,
  imul: 0x0faf,
  imulImmediate: 0x69,
  cmovg: 0x0f4f,
  /** These take a digit from `DIGIT` in place of a register. */
  immediate: 0x81,
  shift: 0xc1,
  step: 0xff,
  prefetch: 0x0f18,
  /** These hold their register. */
  push: 0x50,
  pop: 0x58,
};

export const DIGIT = { and: 4, sub: 5, cmp: 7, shr: 5, dec: 1, prefetcht1: 2, vpslld: 6, vpsrad: 4, load: 2, save: 3 };

export const RET = 0xc3;
export const VZEROUPPER = [0xc5, 0xf8, 0x77];
