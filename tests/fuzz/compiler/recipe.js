// A random computation, kept as a list of steps so that it can be both made into a graph and worked out with bounds.
import { inspect } from 'node:util';
import { sizeOf } from '../../../dist/core/shape.js';
import { fromNumbers } from '../../../dist/core/values.js';
import * as tf from '../../../dist/index.js';
import { Evaluation, Inconclusive } from './evaluation.js';

const LIMITS = { int8: 127, int16: 32767, int32: 2 ** 31 - 1, uint8: 255, uint16: 65535 };
/** A grower sizes an operand from other shapes, before any budget has been looked at. */
const MAX_DRAWN = 2 ** 23;
const INT64_EDGES = [2 ** 30 - 1, 2 ** 30, 2 ** 31 - 1, 2 ** 31, 2 ** 32 + 1, 2 ** 15, 46341];

/** A draw gives one element, from a generator and a flag that allows it to be wrong. */
export const between = (low, high) => (random) => random.float(low, high);

function integers(dtype, isExtreme) {
  const signs = dtype.startsWith('u') ? [1] : [1, -1];
  return (random) => {
    if (dtype === 'bool') return random.int(0, 1);
    const edge = dtype === 'int64' ? random.pick(INT64_EDGES) : LIMITS[dtype] + random.int(0, 1);
    return random.pick(signs) * (isExtreme && random.chance(0.1) ? edge : random.int(0, 9));
  };
}

export function drawTensor({ dtype, draw }, shape, random, mayBeWrong = false) {
  if (sizeOf(shape) > MAX_DRAWN) throw new Inconclusive('an input would be too large');
  const numbers = new Float64Array(sizeOf(shape));
  const wrong = mayBeWrong ? random.int(0, numbers.length - 1) : -1;
  for (let i = 0; i < numbers.length; i++) numbers[i] = draw(random, i === wrong);
  return fromNumbers(dtype, shape, numbers);
}

/** A value is one output of a step, with the dtype, shape and estimate that it has in the first run. */
export class Recipe {
  steps = [];
  feeds = new Map();
  variables = new Map();
  /** The values that later steps may take up again. */
  pool = [];
  /** How deeply the function that is being written is nested. */
  depth = 0;
  #sample = new Evaluation(this.feeds, this.variables);

  /** `budget` is the most elements in a tensor. */
  constructor(random, budget) {
    this.random = random;
    this.budget = budget;
    const rarity = random.pick([0, 0, 0, 0, 0.002, 0.03]);
    const ordinary = random.chance(0.2) ? (source) => source.int(-4, 4) / 2 : between(-2, 2);
    this.floats = (source) => (source.chance(rarity) ? source.pick([NaN, Infinity, -Infinity, 0]) : ordinary(source));
  }

  /** Throws what the plain kernel does. */
  add(step) {
    Object.assign(step, { name: `n${this.steps.length}`, depth: step.depth ?? this.depth });
    this.steps.push(step);
    return this.#sample
      .resultsOf(step)
      .map((estimate, index) => ({ step, index, estimate, dtype: estimate.value.dtype, shape: estimate.value.shape }));
  }

  /** Plain numbers and arrays among the inputs are integers: mostly int32 constants. */
  ops(type, rule, inputs, attrs = {}) {
    return this.add({ type, rule, attrs, inputs: inputs.map((input) => (input.step ? input : this.ints(input))) });
  }

  op(...step) {
    return this.ops(...step)[0];
  }

  ints(numbers, dtype = 'int32') {
    const tensor = tf.tensor(numbers, { dtype });
    return this.random.chance(0.015) ? this.#feed(tensor) : this.constant(tensor);
  }

  constant(tensor) {
    return this.add({ type: 'Const', tensor, inputs: [] })[0];
  }

  #feed(tensor, draw) {
    const step = { type: 'Placeholder', dtype: tensor.dtype, shape: tensor.shape, draw, inputs: [], depth: 0 };
    this.feeds.set(step, tensor);
    return this.add(step)[0];
  }

  #drawOf(dtype) {
    return dtype === 'float32' ? this.floats : integers(dtype, this.random.chance(0.2));
  }

  /** It is drawn again for each run. */
  fed(shape, dtype = 'float32', draw = this.#drawOf(dtype)) {
    return this.#feed(drawTensor({ dtype, draw }, shape, this.random), draw);
  }

  /** Fed, constant, or a variable that no run changes. */
  fresh(shape, dtype = 'float32', draw = this.#drawOf(dtype)) {
    if (this.random.chance(0.5)) return this.fed(shape, dtype, draw);
    if (this.random.chance(0.1)) return this.variable(shape, dtype, draw);
    return this.constant(drawTensor({ dtype, draw }, shape, this.random));
  }

  /** What a variable holds as a run begins. */
  variable(shape, dtype = 'float32', draw = this.#drawOf(dtype)) {
    const step = { type: 'ReadVariableOp', dtype, shape, draw, inputs: [], depth: 0 };
    this.variables.set(step, { value: drawTensor(step, shape, this.random) });
    return this.add(step)[0];
  }

  indices(shape, limit) {
    const wrong = [-1, limit, limit + 1, -limit - 1, 2 ** 29, 2 ** 30, 2 ** 31 - 1, -(2 ** 31), 2 ** 32];
    const draw = (random, isWrong) => (isWrong ? random.pick(wrong) : random.int(0, Math.max(0, limit - 1)));
    const dtype = this.random.pick(['int32', 'int32', 'int64']);
    return this.random.chance(0.7) ? this.fed(shape, dtype, draw) : this.fresh(shape, dtype, draw);
  }

  /** For sums of `count` products. They are often sparse, since bounds grow with the sum of their magnitudes. */
  weights(shape, count, isDense = this.random.chance(0.3)) {
    const density = isDense ? 1 : Math.min(1, 4 / count);
    const size = 1.5 / Math.sqrt(count * density || 1);
    return this.fresh(shape, 'float32', (random) => (random.chance(density) ? random.float(-size, size) : 0));
  }

  /** Another value of the same dtype and shape. */
  like({ dtype, shape }) {
    const twins = this.pool.filter((other) => other.dtype === dtype && `${other.shape}` === `${shape}`);
    return twins.length && this.random.chance(0.7) ? this.random.pick(twins) : this.fresh(shape, dtype);
  }

  /** A function of values like `args`, whose results `write` makes. It may use values from outside. */
  function(args, write) {
    const { pool } = this;
    this.depth++;
    try {
      const parameters = args.map(({ estimate, dtype }) => this.add({ type: 'Arg', estimate, dtype, inputs: [] })[0]);
      this.pool = [...pool];
      return { parameters, results: write(...parameters), depth: this.depth };
    } finally {
      this.depth--;
      this.pool = pool;
    }
  }

  toString() {
    const shown = ({ step, index, dtype, shape }) =>
      step.tensor?.size <= 8
        ? `${step.tensor.data()}`.replace(/.*/, '{$&}')
        : `${step.name}:${index} ${dtype}[${shape}]`;
    const bodyOf = ({ parameters, results }) => ` (${parameters.map(shown)}) => (${results.map(shown)})`;
    const lineOf = ({ name, type, inputs, attrs = {}, functions = [] }) =>
      `${name} = ${type}(${inputs.map(shown).join(', ')}) ${inspect(attrs, { breakLength: Infinity, compact: true })}` +
      functions.map(bodyOf).join('');
    return this.steps
      .filter((step) => step.isUsed && !(step.tensor?.size <= 8))
      .map(lineOf)
      .join('\n');
  }
}
