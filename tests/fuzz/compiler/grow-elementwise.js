// A grower takes a recipe and a value, and adds steps that give another. It may throw where its op does not apply.
import {
  compared,
  exact,
  FUNCTION_ERROR,
  ofShapeOnly,
  overall,
  pointwise,
  ROUNDING_ERROR,
  selected,
  summed,
  wave,
} from './bounds.js';
import { between } from './recipe.js';

export const INTEGER_DTYPES = ['int32', 'int32', 'int64', 'int64', 'int8', 'int16', 'uint8', 'uint16'];

const words = (text) => text.split(' ');
export const rounded = pointwise(ROUNDING_ERROR);
export const approximated = pointwise(FUNCTION_ERROR);
export const unrounded = pointwise();

/** A value that broadcasts against `x`, and now and then makes it larger. */
export function partnerOf(r, x, dtype = x.dtype) {
  const { random } = r;
  if (random.chance(0.5)) return r.like({ dtype, shape: x.shape });
  const sizeFor = (size) => (random.chance(0.4) ? 1 : size === 1 && random.chance(0.3) ? random.int(2, 5) : size);
  return r.fresh(x.shape.map(sizeFor).slice(random.int(0, x.shape.length)), dtype);
}

const unary = (types, rule) => (r, x) => r.op(r.random.pick(words(types)), rule, [x]);
const binary = (types, rule) => (r, x) =>
  r.op(r.random.pick(words(types)), rule, r.random.shuffled([x, partnerOf(r, x)]));
const gradient = (types, rule) => (r, x) => r.op(r.random.pick(words(types)), rule, r.random.shuffled([x, r.like(x)]));
const positive = (r, x) =>
  r.op('AddV2', rounded, [r.op('Abs', unrounded, [x]), r.fresh([], 'float32', between(0.1, 1))]);
export const cast = (r, x, DstT) => r.op('Cast', DstT === 'float32' ? unroundedCast : unrounded, [x], { DstT });
const unroundedCast = (apply, inputs, results) => (inputs[0].bound ? unrounded(apply, inputs, results) : []);

const compare = binary('Equal NotEqual Less LessEqual Greater GreaterEqual', compared);
const select = (r, x) =>
  r.op('SelectV2', selected, [partnerOf(r, x, 'bool'), ...r.random.shuffled([x, partnerOf(r, x)])]);
const selectRows = (r, x) => {
  const shape = r.random.pick([[], x.shape.slice(0, 1), x.shape]);
  return r.op('Select', selected, [r.like({ dtype: 'bool', shape }), x, r.like(x)]);
};

/** These keep a float's dtype, and mostly its shape. */
export const FLOAT_MAPS = [
  binary('Add AddV2 Sub Mul', rounded),
  binary('AddV2 Sub Mul', rounded),
  binary('AddV2 Mul', rounded),
  binary('Maximum Minimum', unrounded),
  binary('Div RealDiv DivNoNan MulNoNan Xdivy Xlogy Xlog1py', approximated),
  (r, x) => r.op('RealDiv', rounded, [x, positive(r, partnerOf(r, x))]),
  (r, x) => r.op('SquaredDifference', pointwise(ROUNDING_ERROR, { cancels: true }), [x, partnerOf(r, x)]),
  unary('Neg Abs Relu Relu Relu6', unrounded),
  unary('Sign Floor Ceil Round Rint', unrounded),
  unary('Tanh Sigmoid Erf Softsign', approximated),
  unary('Square Exp Expm1 Erfc Elu Selu Sqrt Rsqrt Reciprocal Inv Log Log1p', approximated),
  unary('Atan Asin Acos Sinh Cosh Asinh Acosh Atanh', approximated),
  unary('Sin Cos', wave),
  unary('Softplus', pointwise(FUNCTION_ERROR, { cancels: true })),
  (r, x) => unary('Sqrt Rsqrt Reciprocal Log Log1p', approximated)(r, positive(r, x)),
  (r, x) => r.op('LeakyRelu', rounded, [x], { alpha: r.random.pick([0.2, 0, -0.5, 2]) }),
  gradient(
    'ReluGrad Relu6Grad LeakyReluGrad SoftplusGrad SoftsignGrad ReciprocalGrad SqrtGrad RsqrtGrad',
    approximated,
  ),
  gradient('EluGrad SeluGrad TanhGrad SigmoidGrad', pointwise(ROUNDING_ERROR, { cancels: true })),
  (r, x) => {
    const exponent = (random) => random.pick([2, 3, 2, 3, 1, 0, -1, 0.5, 4, -1.5]);
    const power = r.fresh(r.random.pick([[], [], [1], x.shape.slice(-1)]), 'float32', exponent);
    return r.op('Pow', approximated, [r.random.chance(0.5) ? positive(r, x) : x, power]);
  },
  (r, x) => {
    const ends = [between(-2, 0.2), between(0, 2)].map((draw) =>
      r.fresh(r.random.pick([[], x.shape]), 'float32', draw),
    );
    return r.op('ClipByValue', unrounded, [x, ...ends]);
  },
  (r, x) => {
    const terms = [x, ...Array.from({ length: r.random.pick([0, 1, 2, 3, 20]) }, () => r.like(x))];
    const positions = terms.map((_, i) => i);
    return r.op(
      'AddN',
      summed(positions, () => 2 * terms.length),
      terms,
    );
  },
  (r, x) => {
    const isFirst = r.random.chance(0.3);
    const bias = r.like({ dtype: 'float32', shape: [x.shape.at(isFirst ? 1 : -1) ?? 1] });
    return r.op('BiasAdd', summed([0, 1]), [x, bias], { data_format: isFirst ? 'NCHW' : 'NHWC' });
  },
  select,
  selectRows,
  (r, x) => r.op('SelectV2', selected, [compare(r, x), x, partnerOf(r, x)]),
];

function noise(r, x) {
  const inputs = [r.op('Shape', ofShapeOnly, [x]), r.fresh([2], r.random.pick(['int32', 'int64']))];
  const [type, rule] = r.random.pick([
    ['Uniform', exact],
    ['Normal', overall(() => 6 * FUNCTION_ERROR)],
  ]);
  return r.op('AddV2', rounded, [x, r.op(`StatelessRandom${type}`, rule, inputs, { dtype: 'float32' })]);
}

const quantized = (r, x) =>
  r.op('FakeQuantWithMinMaxVars', exact, [
    x,
    ...[between(-2, 0), between(0.1, 2)].map((draw) => r.fresh([], 'float32', draw)),
  ]);

function inHalves(r, x) {
  const halves = [x, partnerOf(r, x)].map((value) => r.op('Cast', exact, [value], { DstT: 'float16' }));
  return r.op('Cast', exact, [r.op(r.random.pick(words('AddV2 Mul Maximum')), exact, halves)], { DstT: 'float32' });
}

const likePythons = (r, x) =>
  r.op(r.random.pick(['Equal', 'NotEqual']), compared, [x, partnerOf(r, x)], { incompatible_shape_error: false });

/** `Reverse` has no generated kernel, so the complex numbers may leave one cluster and enter another. */
function throughComplex(r, x) {
  let z = r.op('Conj', exact, [r.op('Complex', exact, [x, r.like(x)])]);
  if (r.random.chance(0.5)) z = r.op('Pack', exact, [z, r.op('Neg', exact, [z])]);
  if (r.random.chance(0.5)) z = r.op('Reverse', exact, [z, r.fresh([z.shape.length], 'bool')]);
  // A part that nothing used would not be computed.
  return r.op(
    'Sub',
    exact,
    r.random.shuffled(['Real', 'Imag']).map((type) => r.op(type, exact, [z])),
  );
}

const toAnother = (r, x) => cast(r, x, r.random.pick(['float32', 'float32', 'bool', ...INTEGER_DTYPES]));

export const ELEMENTWISE = {
  float: [
    ...FLOAT_MAPS,
    compare,
    unary('IsNan IsInf IsFinite', unrounded),
    (r, x) => cast(r, x, r.random.pick(['int32', 'bool', 'float32', ...INTEGER_DTYPES])),
    (r, x) => r.op(r.random.pick(['FloorDiv', 'FloorMod', 'Mod']), exact, [x, positive(r, partnerOf(r, x))]),
    likePythons,
    throughComplex,
    noise,
    quantized,
    inHalves,
    // It has no generated kernel, and so splits a cluster.
    unary('BesselI0e', approximated),
  ],
  integer: [
    binary('Add AddV2 Sub Mul', exact),
    binary('AddV2 Sub Mul Maximum Minimum', exact),
    unary('Neg Abs Sign Square Invert', exact),
    binary('BitwiseAnd BitwiseOr BitwiseXor', exact),
    (r, x) =>
      r.op(r.random.pick(['LeftShift', 'RightShift']), exact, [
        x,
        r.fresh([], x.dtype, (random) => random.int(-1, 33)),
      ]),
    (r, x) => r.op(r.random.pick(['Sum', 'Cumsum']), exact, [x, r.ints(r.random.int(0, x.shape.length - 1))]),
    (r, x) =>
      r.op('BatchMatMulV3', exact, [x, r.fresh([x.shape.at(-1), r.random.int(1, 20)], x.dtype)], { Tout: 'int32' }),
    likePythons,
    (r, x) => {
      const divisor = r.fresh([], x.dtype, (random) => random.pick([1, 2, 3, 7, 100, -3, 2 ** 31 - 1]));
      return r.op(r.random.pick(['FloorDiv', 'FloorMod']), exact, [x, divisor]);
    },
    compare,
    select,
    selectRows,
    toAnother,
    toAnother,
  ],
  bool: [
    binary('LogicalAnd LogicalOr Equal NotEqual', unrounded),
    unary('LogicalNot', unrounded),
    select,
    toAnother,
    (r, x) => r.op('SelectV2', selected, [x, partnerOf(r, x, 'float32'), partnerOf(r, x, 'float32')]),
  ],
};
