// The element-wise operations of a nest, as WGSL expressions.
import type { LaneOp } from '../../codegen/kernels/lane-ops.js';

/** Whatever only moves a value does so as `u32`, since a float's NaN need not keep its bits. */
export type LaneType = 'f32' | 'i32' | 'u32';

export interface Expression {
  readonly type: LaneType;
  readonly code: string;
}

export const asType = (wanted: LaneType, { type, code }: Expression): string =>
  type === wanted ? code : `bitcast<${wanted}>(${code})`;

type Rule = readonly [takes: LaneType, gives: LaneType, write: (...args: string[]) => string];

const infix = (type: LaneType, operator: string): Rule => [type, type, (x, y) => `(${x} ${operator} ${y})`];
const call = (name: string, takes: LaneType = 'f32', gives = takes): Rule => [
  takes,
  gives,
  (...args) => `${name}(${args.join(', ')})`,
];
const comparison = (name: string): Rule => ['f32', 'u32', (x, y) => `m_mask(${name}(${x}, ${y}))`];

const RULES: Record<LaneOp, Rule> = {
  copy: ['u32', 'u32', (x) => x],
  add: infix('f32', '+'),
  subtract: infix('f32', '-'),
  multiply: infix('f32', '*'),
  divide: call('m_divide'),
  minimum: call('m_minimum'),
  maximum: call('m_maximum'),
  maximumOrFirst: call('m_maximumOrFirst'),
  minimumOrFirst: call('m_minimumOrFirst'),
  negate: ['u32', 'u32', (x) => `(${x} ^ 0x80000000u)`],
  abs: ['u32', 'u32', (x) => `(${x} & 0x7fffffffu)`],
  sqrt: call('m_sqrt'),
  floor: call('floor'),
  ceil: call('ceil'),
  round: call('round'),
  roundToFloat16: call('m_roundToFloat16', 'u32'),
  roundToBfloat16: call('m_roundToBfloat16', 'u32'),
  relu: ['f32', 'f32', (x) => `m_maximumOrFirst(${x}, 0.0)`],
  relu6: ['f32', 'f32', (x) => `m_clamp(${x}, 0.0, 6.0)`],
  exp: call('m_exp'),
  boundedExp: call('m_exp'),
  pow: call('m_pow'),
  expm1: call('m_expm1'),
  log: call('m_log'),
  log1p: call('m_log1p'),
  tanh: call('m_tanh'),
  sigmoid: call('m_sigmoid'),
  erf: call('m_erf'),
  erfc: call('m_erfc'),
  sin: call('m_sin'),
  cos: call('m_cos'),
  equal: comparison('m_equal'),
  less: comparison('m_less'),
  lessOrEqual: comparison('m_lessOrEqual'),
  and: infix('u32', '&'),
  or: infix('u32', '|'),
  xor: infix('u32', '^'),
  not: ['u32', 'u32', (x) => `(~${x})`],
  select: ['u32', 'u32', (mask, x, y) => `select(${y}, ${x}, ${mask} != 0u)`],
  addInt: infix('u32', '+'),
  subtractInt: infix('u32', '-'),
  multiplyInt: infix('u32', '*'),
  multiplyHigh: call('m_multiplyHigh', 'u32'),
  minimumInt: call('min', 'i32'),
  maximumInt: call('max', 'i32'),
  equalInt: ['u32', 'u32', (x, y) => `m_mask(${x} == ${y})`],
  lessInt: ['i32', 'u32', (x, y) => `m_mask((${x}) < (${y}))`],
  floatToInt: call('m_toInt', 'f32', 'i32'),
  intToFloat: call('f32', 'i32', 'f32'),
};

export const resultTypeOf = (op: LaneOp): LaneType => RULES[op][1];

export function applyLaneOp(op: LaneOp, args: readonly Expression[]): Expression {
  const [takes, type, write] = RULES[op];
  return { type, code: write(...args.map((arg) => asType(takes, arg))) };
}
