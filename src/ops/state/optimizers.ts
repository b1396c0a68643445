// Runs each update rule in its four forms: on references or resources, with a dense or a sparse gradient.
import { isComplex, isFloat, isHalf, type DType, type FloatArray, type HalfDType } from '../../core/dtype.js';
import { HALF_CODECS } from '../../core/half.js';
import { mergeDims, mergeShapes, sizeOf, withRank, withRankAtLeast, type PartialShape } from '../../core/shape.js';
import { internal, unimplemented } from '../../core/status.js';
import { scalarReader, type Complex, type Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import type { KernelContext } from '../../kernel/context.js';
import type { Value } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import * as complex from '../../numerics/complex.js';
import { hasBuiltInOp } from '../../proto/op-def.js';
import { checkedIndices } from '../array/indices.js';
import { FIELD_RULES, REAL_RULES, rolesOf } from './update-rules.js';
import type { Arithmetic, FieldRule, Roles, RuleFlags, Slot, Step } from './update-rules.js';
import { heldShape } from './variable-shapes.js';

type Context = KernelContext<RuleFlags & { readonly T: DType; readonly use_locking: boolean }>;

/** Checks the inputs' shapes, with those of the variables' values in place of their handles'. */
function updatedShape(
  { variables, gradient, indices, parameters, names }: Roles,
  shapes: readonly PartialShape[],
): PartialShape {
  for (const i of parameters) withRank(shapes[i], 0, names[i]);
  const merge = (shape: PartialShape, i: number): PartialShape =>
    mergeShapes(shape, shapes[i], `the shapes of var and ${names[i]}`);
  const shape = variables.reduce(merge, null);
  if (indices < 0) return merge(shape, gradient);
  const rows = withRankAtLeast(shapes[gradient], 1, 'grad');
  mergeDims(withRank(shapes[indices], 1, 'indices')[0], rows?.[0] ?? -1, 'the numbers of indices and of rows in grad');
  return mergeShapes(withRankAtLeast(shape, 1, 'var'), rows && [-1, ...rows.slice(1)], 'the rows of var and grad');
}

const REAL: Arithmetic<number> = {
  one: 1,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  sqrt: Math.sqrt,
};

/** A dtype whose elements are not the values that a rule computes with. */
interface Encoded<T> {
  readonly arithmetic: Arithmetic<T>;
  load(elements: FloatArray, i: number): T;
  store(elements: FloatArray, i: number, value: T): void;
}

/** Rounds after each operation, as TensorFlow does: in so few bits, that decides the result. */
function halves(dtype: HalfDType): Encoded<number> {
  const { decode, encode } = HALF_CODECS[dtype];
  const round = (value: number): number => decode(encode(value));
  return {
    arithmetic: {
      one: 1,
      add: (a, b) => round(a + b),
      sub: (a, b) => round(a - b),
      mul: (a, b) => round(a * b),
      div: (a, b) => round(a / b),
      sqrt: (a) => round(Math.sqrt(a)),
    },
    load: (elements, i) => decode(elements[i]),
    store: (elements, i, value) => void (elements[i] = encode(value)),
  };
}

const COMPLEX: Encoded<Complex> = {
  arithmetic: { ...complex, one: complex.ONE },
  load: (elements, i) => complex.of(elements[2 * i], elements[2 * i + 1]),
  store(elements, i, { re, im }) {
    elements[2 * i] = re;
    elements[2 * i + 1] = im;
  },
};

/** Updates `count` elements at `at`, with the gradient's at `from`. */
type RunUpdate = (at: number, from: number, count: number) => void;
type StepMaker = <T>(slots: readonly Slot<T>[], arithmetic: Arithmetic<T>) => Step<T>;

function directUpdate(makeStep: StepMaker, variables: readonly Tensor[], gradient: Tensor): RunUpdate {
  const [step, gradients] = [makeStep<number>(variables.map(floatsOf), REAL), floatsOf(gradient)];
  return (at, from, count) => {
    for (let i = 0; i < count; i++) step(at + i, gradients[from + i]);
  };
}

/** Decodes one element of each variable at a time. */
function encodedUpdate<T>(
  makeStep: StepMaker,
  variables: readonly Tensor[],
  gradient: Tensor,
  codec: Encoded<T>,
): RunUpdate {
  const [gradients, ...stored] = [gradient, ...variables].map((tensor) => tensor.elements as FloatArray);
  const slots = variables.map((): T[] => []);
  const step = makeStep(slots, codec.arithmetic);
  return (at, from, count) => {
    for (let i = 0; i < count; i++) {
      for (let k = 0; k < slots.length; k++) slots[k][0] = codec.load(stored[k], at + i);
      step(0, codec.load(gradients, from + i));
      for (let k = 0; k < slots.length; k++) codec.store(stored[k], at + i, slots[k][0]);
    }
  };
}

function applyRule(rule: FieldRule, roles: Roles, context: Context, inputs: readonly Tensor[]): Value[] {
  const { attrs } = context;
  const sparse = roles.indices >= 0;
  const shapes = inputs.map((input) => input.shape);
  for (const i of roles.variables) shapes[i] = context.cell(i, attrs.T, internal).peek().shape;
  const shape = updatedShape(roles, shapes)!;
  const rows = sparse ? checkedIndices(inputs[roles.indices], shape[0]) : [0];
  const parameters = Object.fromEntries(
    roles.parameters.map((i) => {
      const value = scalarReader(inputs[i])(0);
      return [roles.names[i], typeof value === 'bigint' ? Number(value) : value];
    }),
  );
  const makeStep: StepMaker = (slots, arithmetic) => rule(slots, parameters as never, { ...attrs, sparse }, arithmetic);
  const variables = roles.variables.map((i) => context.cell(i).borrow(true));
  const gradient = inputs[roles.gradient];
  let update: RunUpdate;
  if (isHalf(attrs.T)) update = encodedUpdate(makeStep, variables, gradient, halves(attrs.T));
  else if (isComplex(attrs.T)) update = encodedUpdate(makeStep, variables, gradient, COMPLEX);
  else update = directUpdate(makeStep, variables, gradient);
  const width = sizeOf(shape, sparse ? 1 : 0);
  for (let i = 0; i < rows.length; i++) update(rows[i] * width, i * width, width);
  return context.forwardRef(0);
}

function implementOptimizer(type: string, rule: FieldRule, takes: (dtype: DType) => boolean): void {
  let roles: Roles | undefined;
  implementOp(type as 'ApplyMomentum', {
    shape({ inputs, attrs, outputTypes }) {
      const shapes = inputs.map((input) => heldShape(input, attrs.T));
      const shape = updatedShape((roles ??= rolesOf(type)), shapes);
      return outputTypes.map(() => shape);
    },
    kernel(context, inputs) {
      const { T, use_locking } = context.attrs;
      if (!takes(T)) throw unimplemented(`this optimizer does not take ${T}`);
      roles ??= rolesOf(type);
      const lock = context.lockVariables(roles.variables, { exclusive: use_locking, sparse: roles.indices >= 0 });
      try {
        return applyRule(rule, roles, context, inputs);
      } finally {
        lock.close();
      }
    },
  });
}

for (const [name, rule] of Object.entries({ ...FIELD_RULES, ...REAL_RULES })) {
  const takes = (dtype: DType): boolean => isFloat(dtype) || (isComplex(dtype) && name in FIELD_RULES);
  for (const form of ['Apply', 'SparseApply', 'ResourceApply', 'ResourceSparseApply']) {
    if (hasBuiltInOp(form + name)) implementOptimizer(form + name, rule as FieldRule, takes);
  }
}
