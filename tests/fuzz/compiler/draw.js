// Draws a recipe, with what to fetch from it and which variables to update.
import { range, sizeOf } from '../../../dist/core/shape.js';
import { StatusError } from '../../../dist/index.js';
import { Inconclusive } from './evaluation.js';
import { COMPOSITES } from './grow-composites.js';
import { controlGrowers } from './grow-control.js';
import { approximated, ELEMENTWISE, FLOAT_MAPS, INTEGER_DTYPES, rounded, unrounded } from './grow-elementwise.js';
import { first, MOVEMENTS, reverse } from './grow-movement.js';
import { attention, center, dense, softmax, SUMS, widthOf } from './grow-sums.js';
import { plainConvolution, WINDOW_LAYERS, WINDOWS } from './grow-windows.js';
import { Recipe } from './recipe.js';

const kindOf = ({ dtype }) => (dtype === 'float32' ? 'float' : dtype === 'bool' ? 'bool' : 'integer');
const isLike = (x, y) => x.dtype === y.dtype && `${x.shape}` === `${y.shape}`;

/** Whether most of it can be checked, and is a number. */
function isTelling({ estimate: { value, bound }, dtype }) {
  if (dtype !== 'float32') return !bound?.elements.every(Boolean);
  const open = value.elements.filter((number, i) => !Number.isFinite(number) || bound?.elements[i] === Infinity);
  return open.length <= 0.6 * value.size;
}

/** Undefined where the grower does not apply, or gives nothing of use. */
function attempt(r, grower, x) {
  try {
    const y = grower(r, x);
    const size = sizeOf(y.shape);
    const fits = size <= r.budget && y.shape.length <= 6 && (size > 0 || r.random.chance(0.3));
    return fits && isTelling(y) ? y : undefined;
  } catch (error) {
    if (error instanceof Inconclusive || (error instanceof StatusError && error.code !== 'INTERNAL')) return undefined;
    throw error;
  }
}

/** A few steps that keep the dtype and shape. */
function growAlike(r, input) {
  let x = input;
  for (let count = r.random.int(1, 4); count > 0; count--) {
    const families = kindOf(x) === 'float' ? [FLOAT_MAPS, FLOAT_MAPS, ALIKE, ALIKE, CONTROL] : [ELEMENTWISE[kindOf(x)]];
    const y = attempt(r, r.random.pick(r.random.pick(families)), x);
    if (y && isLike(x, y)) r.pool.push((x = y));
  }
  return x;
}

const squash = (r, x) => r.op('Tanh', approximated, [x]);
const ALIKE = [
  reverse,
  center,
  softmax,
  squash,
  (r, x) => squash(r, dense(r, x, x.shape.at(-1))),
  (r, x) => r.op('GatherV2', first, [x, r.indices(x.shape.slice(0, 1), x.shape[0] ?? 1), 0]),
];
const CONTROL = controlGrowers(growAlike);
/** Deep enough for paired sums. */
const bottleneck = (r, x) => dense(r, squash(r, dense(r, x, r.random.int(96, 150))), r.random.int(17, 70), true);
const LAYERS = [
  ...WINDOW_LAYERS,
  dense,
  (r, x) => squash(r, dense(r, x)),
  (r, x) => r.op('AddV2', rounded, [x, dense(r, r.op('Relu', unrounded, [dense(r, x)]), x.shape.at(-1))]),
  attention,
  bottleneck,
  center,
];

const anyShape = (r, most) => {
  const shape = range(r.random.pick([0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5])).map(() =>
    r.random.chance(0.01) ? 0 : r.random.pick([1, r.random.int(1, 6), r.random.int(1, 20), widthOf(r)]),
  );
  return sizeOf(shape) <= most ? shape : anyShape(r, most);
};
const largeShape = (r) => {
  const shape = anyShape(r, 2000).concat(1).slice(0, r.random.int(1, 4));
  const axis = r.random.int(0, shape.length - 1);
  return shape.with(axis, shape[axis] * Math.ceil(r.random.int(10_000, 70_000) / (sizeOf(shape) || 1)));
};
const imageShape = (r, side) => {
  const shape = [r.random.pick([1, 1, 2, 3, 6]), r.random.int(1, side), r.random.int(1, side), widthOf(r)];
  return sizeOf(shape) <= r.budget / 3 ? shape : imageShape(r, side);
};

/** Winograd's method pays only from about this many pixels and channels on. */
function tiledShape({ random }) {
  const [batch, height] = [random.pick([1, 1, 1, 2, 5]), random.int(3, 30)];
  return [
    batch,
    height,
    Math.ceil(random.int(250, 500) / batch / height),
    random.pick([32, 48, 64, 64, random.int(40, 66)]),
  ];
}

const ofFloats =
  (...families) =>
  (x) =>
    kindOf(x) === 'float' ? families : mixed(x);
function mixed(x) {
  const kind = kindOf(x);
  const floatsOnly = kind === 'float' ? [ELEMENTWISE.float, SUMS.float, WINDOWS, COMPOSITES] : [];
  return [ELEMENTWISE[kind], ELEMENTWISE[kind], MOVEMENTS, MOVEMENTS, MOVEMENTS, SUMS[kind], ...floatsOnly];
}

/** The most elements in a tensor, the shape to start from, the most steps, and the growers for a value. */
const STYLES = {
  small: { share: 10, budget: 6000, shape: (r) => anyShape(r, 2000), length: 24, families: mixed },
  short: { share: 6, budget: 20_000, shape: (r) => anyShape(r, 8000), length: 2, families: mixed },
  windows: {
    share: 5,
    budget: 20_000,
    shape: (r) => imageShape(r, 14),
    length: 4,
    families: ofFloats(WINDOWS, WINDOWS, WINDOWS, COMPOSITES, FLOAT_MAPS, MOVEMENTS),
  },
  control: {
    share: 4,
    budget: 3000,
    shape: (r) => anyShape(r, 1000),
    length: 6,
    families: (x) => [CONTROL, CONTROL, ...mixed(x).slice(1, 4)],
  },
  tiles: {
    share: 2,
    budget: 60_000,
    shape: tiledShape,
    length: 3,
    families: ofFloats([plainConvolution], [plainConvolution], FLOAT_MAPS, MOVEMENTS),
  },
  large: { share: 2, budget: 150_000, shape: largeShape, length: 6, families: mixed },
  network: {
    share: 3,
    budget: 60_000,
    shape: (r) => imageShape(r, 20),
    length: 9,
    families: ofFloats(LAYERS, LAYERS, LAYERS, LAYERS, FLOAT_MAPS, MOVEMENTS, SUMS.float),
  },
};
const STYLE_NAMES = Object.entries(STYLES).flatMap(([name, { share }]) => new Array(share).fill(name));

/** `result` is what the variable holds afterwards. */
function drawUpdate(r, variable) {
  const value = r.random.chance(0.2) ? r.like(variable) : growAlike(r, r.random.pick([variable, r.like(variable)]));
  const canAdd = ['float32', 'int32', 'int64'].includes(variable.dtype);
  const [type, combine] = r.random.pick([
    ['AssignVariableOp'],
    ...(canAdd
      ? [
          ['AssignAddVariableOp', 'AddV2'],
          ['AssignSubVariableOp', 'Sub'],
        ]
      : []),
  ]);
  const rule = variable.dtype === 'float32' ? rounded : unrounded;
  return { variable: variable.step, type, value, result: combine ? r.op(combine, rule, [variable, value]) : value };
}

export function drawCase(random) {
  const style = random.pick(STYLE_NAMES);
  const { budget, shape, length, families } = STYLES[style];
  const r = new Recipe(random, budget);
  const mayBeInteger = families === mixed && random.chance(0.15);
  const root = r.fed(shape(r), mayBeInteger ? random.pick(['bool', ...INTEGER_DTYPES]) : 'float32');
  const trains = random.chance(0.25);
  const trained = [];
  let last = root;
  for (let [count, attempts] = [random.int(1, length), 0]; count > 0 && attempts < 4 * length; attempts++) {
    r.pool.push(last);
    if (trains && trained.length < 3 && random.chance(0.4))
      r.pool.push(trained[trained.push(r.variable(last.shape, last.dtype)) - 1]);
    const x = random.chance(0.8) ? last : random.pick(r.pool);
    const y = attempt(r, random.pick(random.pick(families(x))), x);
    if (y) [last, count] = [y, count - 1];
  }
  if (!last.step.inputs.length) last = r.op('Identity', first, [last]);
  const others = [...new Set(r.pool)].filter(({ step }) => step.inputs.length && random.chance(0.12));
  r.pool.push(last);
  const updates = trained.map((variable) => drawUpdate(r, variable));
  return { style, recipe: r, root, fetches: [last, ...others], updates };
}
