// What each optimizer does to one element. The names of slots and parameters are those of the ops' inputs.
import { invalidArgument } from '../../core/status.js';
import { findOpDef } from '../../kernel/registry.js';

/** What each of an op's inputs is for, by position. */
export interface Roles {
  readonly variables: number[];
  readonly gradient: number;
  /** -1 in a dense op. */
  readonly indices: number;
  readonly parameters: number[];
  readonly names: readonly string[];
}

export function rolesOf(type: string): Roles {
  const args = findOpDef(type)!.inputs;
  const names = args.map((arg) => arg.name);
  const [gradient, indices] = [
    names.findIndex((name) => name === 'grad' || name === 'delta'),
    names.indexOf('indices'),
  ];
  const variables = args.flatMap((arg, i) => (arg.isRef || arg.type === 'resource' ? i : []));
  const parameters = args.flatMap((_, i) => ([...variables, gradient, indices].includes(i) ? [] : i));
  return { variables, gradient, indices, parameters, names };
}

/** The operations of one dtype, for the rules that also hold for complex numbers. */
export interface Arithmetic<T> {
  readonly one: T;
  add(a: T, b: T): T;
  sub(a: T, b: T): T;
  mul(a: T, b: T): T;
  div(a: T, b: T): T;
  sqrt(a: T): T;
}

export interface RuleFlags {
  readonly sparse?: boolean;
  readonly use_nesterov?: boolean;
  readonly update_slots?: boolean;
  readonly multiply_linear_by_lr?: boolean;
}

export type Slot<T> = Record<number, T>;
/** Updates the element at `i` of the variable and its slots, given its gradient. */
export type Step<T> = (i: number, gradient: T) => void;

type Rule<T> = (
  slots: readonly Slot<T>[],
  parameters: Readonly<Record<string, T>>,
  flags: RuleFlags,
  arithmetic: Arithmetic<T>,
) => Step<T>;
export type FieldRule = <T>(...args: Parameters<Rule<T>>) => Step<T>;
export type RealRule = Rule<number>;

/** Moves a running mean towards `value`, keeping `decay` of it. */
function averager<T>(decay: T, { one, add, sub, mul }: Arithmetic<T>): (mean: T, value: T) => T {
  const weight = sub(one, decay);
  return (mean, value) => add(mean, mul(sub(value, mean), weight));
}

const gradientDescent: FieldRule =
  ([w], { alpha }, _, { sub, mul }) =>
  (i, g) => {
    w[i] = sub(w[i], mul(g, alpha));
  };

const momentum: FieldRule =
  ([w, accum], { lr, momentum }, { use_nesterov }, { add, sub, mul }) =>
  (i, g) => {
    accum[i] = add(mul(accum[i], momentum), g);
    w[i] = sub(w[i], use_nesterov ? add(mul(g, lr), mul(mul(accum[i], momentum), lr)) : mul(accum[i], lr));
  };

const kerasMomentum: FieldRule =
  ([w, accum], { lr, momentum }, { use_nesterov }, { add, sub, mul }) =>
  (i, g) => {
    accum[i] = sub(mul(accum[i], momentum), mul(g, lr));
    w[i] = add(w[i], use_nesterov ? sub(mul(accum[i], momentum), mul(g, lr)) : accum[i]);
  };

/** The first version has no epsilon. */
const adagrad: FieldRule =
  ([w, accum], { lr, epsilon }, { update_slots }, { add, sub, mul, div, sqrt }) =>
  (i, g) => {
    if (update_slots) accum[i] = add(accum[i], mul(g, g));
    const root = sqrt(accum[i]);
    w[i] = sub(w[i], div(mul(g, lr), epsilon === undefined ? root : add(root, epsilon)));
  };

const adadelta: FieldRule = ([w, accum, accumUpdate], { lr, rho, epsilon }, _, { one, add, sub, mul, div, sqrt }) => {
  const weight = sub(one, rho);
  return (i, g) => {
    accum[i] = add(mul(accum[i], rho), mul(mul(g, g), weight));
    const update = mul(div(sqrt(add(accumUpdate[i], epsilon)), sqrt(add(accum[i], epsilon))), g);
    w[i] = sub(w[i], mul(update, lr));
    accumUpdate[i] = add(mul(accumUpdate[i], rho), mul(mul(update, update), weight));
  };
};

/** The centred version has one more slot, for the mean gradient. */
const rmsProp: FieldRule = ([w, ...slots], { lr, rho, momentum, epsilon }, _, arithmetic) => {
  const { add, sub, mul, div, sqrt } = arithmetic;
  const [mom, meanSquare, mean] = slots.reverse();
  const average = averager(rho, arithmetic);
  return (i, g) => {
    meanSquare[i] = average(meanSquare[i], mul(g, g));
    if (mean) mean[i] = average(mean[i], g);
    const variance = mean ? sub(meanSquare[i], mul(mean[i], mean[i])) : meanSquare[i];
    mom[i] = add(mul(mom[i], momentum), div(mul(g, lr), sqrt(add(variance, epsilon))));
    w[i] = sub(w[i], mom[i]);
  };
};

/** With a fourth slot this is AMSGrad, which is for real numbers only. */
const adam: FieldRule = ([w, m, v, greatest], parameters, { use_nesterov }, arithmetic) => {
  const { one, add, sub, mul, div, sqrt } = arithmetic;
  const { beta1_power, beta2_power, lr, beta1, beta2, epsilon } = parameters;
  const rate = div(mul(lr, sqrt(sub(one, beta2_power))), sub(one, beta1_power));
  const [averageFirst, averageSecond] = [averager(beta1, arithmetic), averager(beta2, arithmetic)];
  return (i, g) => {
    m[i] = averageFirst(m[i], g);
    v[i] = averageSecond(v[i], mul(g, g));
    if (greatest && v[i] > greatest[i]) greatest[i] = v[i];
    const direction = use_nesterov ? averageFirst(m[i], g) : m[i];
    w[i] = sub(w[i], div(mul(direction, rate), add(sqrt((greatest ?? v)[i]), epsilon)));
  };
};

const adaMax: RealRule = ([w, m, v], { beta1_power, lr, beta1, beta2, epsilon }, _, arithmetic) => {
  const average = averager(beta1, arithmetic);
  return (i, g) => {
    m[i] = average(m[i], g);
    v[i] = Math.max(beta2 * v[i], Math.abs(g));
    w[i] -= (lr / (1 - beta1_power)) * (m[i] / arithmetic.add(v[i], epsilon));
  };
};

/** AddSign has `alpha`, and PowerSign `logbase`. */
const signAgreement: RealRule =
  ([w, m], { lr, alpha, logbase, sign_decay, beta }, _, { one, add, sub, mul }) =>
  (i, g) => {
    m[i] = add(mul(m[i], beta), mul(g, sub(one, beta)));
    const agreement = sign_decay * Math.sign(g) * Math.sign(m[i]);
    w[i] -= lr * (alpha === undefined ? Math.exp(logbase * agreement) : alpha + agreement) * g;
  };

/** Moves `value` towards zero by `amount`, but not past it. */
const shrink = (value: number, amount: number, isOn = amount > 0): number =>
  isOn ? Math.sign(value) * Math.max(Math.abs(value) - amount, 0) : value;

const proximalStep = (w: number, g: number, rate: number, l1: number, l2: number): number =>
  shrink(w - g * rate, rate * l1, l1 > 0) / (1 + l2 * rate);

function checkSigns(parameters: Readonly<Record<string, number>>, allowZeroRate = false): void {
  const { lr, lr_power = 0 } = parameters;
  if (!(lr > 0 || (allowZeroRate && lr === 0))) throw invalidArgument(`lr must be positive, but is ${lr}`);
  if (!(lr_power <= 0)) throw invalidArgument(`lr_power must not be positive, but is ${lr_power}`);
  for (const name of ['l1', 'l2', 'l2_shrinkage']) {
    if (!((parameters[name] ?? 0) >= 0))
      throw invalidArgument(`${name} must not be negative, but is ${parameters[name]}`);
  }
}

const proximalGradientDescent: RealRule =
  ([w], { alpha, l1, l2 }) =>
  (i, g) => {
    w[i] = proximalStep(w[i], g, alpha, l1, l2);
  };

const proximalAdagrad: RealRule = ([w, accum], parameters) => {
  checkSigns(parameters);
  const { lr, l1, l2 } = parameters;
  return (i, g) => {
    accum[i] += g * g;
    w[i] = proximalStep(w[i], g, lr / Math.sqrt(accum[i]), l1, l2);
  };
};

const adagradDualAveraging: RealRule =
  ([w, sum, sumOfSquares], { lr, l1, l2, global_step }) =>
  (i, g) => {
    sum[i] += g;
    sumOfSquares[i] += g * g;
    w[i] = (-lr * shrink(sum[i], l1 * global_step, l1 > 0)) / (l2 * global_step * lr + Math.sqrt(sumOfSquares[i]));
  };

/** The first version has no shrinkage. */
const ftrl: RealRule = ([w, accum, linear], parameters, { multiply_linear_by_lr, sparse }) => {
  // TensorFlow checks these for the sparse form alone.
  if (sparse) checkSigns(parameters, multiply_linear_by_lr);
  const { lr, l1, l2, l2_shrinkage, lr_power } = parameters;
  const [scale, divisor] = multiply_linear_by_lr ? [lr, 1] : [1, lr];
  const power = lr_power === -0.5 ? Math.sqrt : (x: number) => x ** -lr_power;
  return (i, g) => {
    const [before, after] = [power(accum[i]), power(accum[i] + g * g)];
    linear[i] += (l2_shrinkage ? g + 2 * l2_shrinkage * w[i] : g) * scale - ((after - before) / divisor) * w[i];
    const excess = Math.abs(linear[i]) - l1 * scale;
    w[i] = excess > 0 ? (-Math.sign(linear[i]) * excess) / (after / divisor + 2 * l2 * scale) : 0;
    accum[i] += g * g;
  };
};

/** By the part of an op's name that follows `Apply`. */
export const FIELD_RULES: Readonly<Record<string, FieldRule>> = {
  GradientDescent: gradientDescent,
  Momentum: momentum,
  KerasMomentum: kerasMomentum,
  Adagrad: adagrad,
  AdagradV2: adagrad,
  Adadelta: adadelta,
  RMSProp: rmsProp,
  CenteredRMSProp: rmsProp,
  Adam: adam,
};

export const REAL_RULES: Readonly<Record<string, RealRule>> = {
  AdamWithAmsgrad: adam,
  AdaMax: adaMax,
  AddSign: signAgreement,
  PowerSign: signAgreement,
  ProximalGradientDescent: proximalGradientDescent,
  ProximalAdagrad: proximalAdagrad,
  AdagradDA: adagradDualAveraging,
  Ftrl: ftrl,
  FtrlV2: ftrl,
};
