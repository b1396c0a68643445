// Works a recipe out with the plain kernels, and with a bound for each element.
import { completeLimits } from '../../../dist/core/limits.js';
import { Meter } from '../../../dist/core/meter.js';
import { numbersOf } from '../../../dist/core/values.js';
import { runOp } from '../../../dist/kernel/compose.js';
import { estimateOf } from './bounds.js';

/** The case cannot go on, through no fault of the compiler's. */
export class Inconclusive extends Error {}

const MAX_SIZE = 2 ** 21;
const LIMITS = completeLimits({ memoryBytes: 2 ** 28 });

/** A wrong feed can turn a row into a column, and the two then broadcast to gigabytes before a result can be measured. */
function runWithinLimits(type, tensors, attrs) {
  try {
    return new Meter(LIMITS).during(() => runOp(type, tensors, attrs));
  } catch (error) {
    throw error.code === 'RESOURCE_EXHAUSTED' ? new Inconclusive('a tensor would grow too large') : error;
  }
}

function numberIn({ value, bound }) {
  if (bound) throw new Inconclusive('rounding may decide a branch');
  if (value.shape.length) throw new Inconclusive('a vector is always true, and would never end a loop');
  return numbersOf(value)[0];
}

export class Evaluation {
  #results = new Map();

  /** `outer` evaluates the steps that are nested less than `depth` deep. */
  constructor(feeds, variables, outer = undefined, depth = 0) {
    Object.assign(this, { feeds, variables, outer, depth });
  }

  estimateOf({ step, index }) {
    return this.resultsOf(step)[index];
  }

  resultsOf(step) {
    if (step.depth < this.depth) return this.outer.resultsOf(step);
    if (!this.#results.has(step)) this.#results.set(step, this.#evaluate(step));
    return this.#results.get(step);
  }

  #call({ parameters, results, depth }, args) {
    const inner = new Evaluation(this.feeds, this.variables, this, depth);
    parameters.forEach(({ step }, i) => inner.#results.set(step, [args[i]]));
    return results.map((result) => inner.estimateOf(result));
  }

  #evaluate(step) {
    const { type, attrs, functions } = step;
    const inputs = [...step.inputs, ...(step.captures ?? [])].map((input) => this.estimateOf(input));
    inputs.length = step.inputs.length;
    if (step.after) this.resultsOf(step.after);
    if (type === 'Const') return [{ value: step.tensor }];
    if (type === 'Placeholder') return [{ value: this.feeds.get(step) }];
    if (type === 'ReadVariableOp') return [this.variables.get(step)];
    if (type === 'Arg') return [step.estimate];
    if (type === 'StatefulPartitionedCall') return this.#call(functions[0], inputs);
    if (type === 'If') return this.#call(functions[numberIn(inputs[0]) ? 0 : 1], inputs.slice(1));
    if (type === 'Case') return this.#call(functions[numberIn(inputs[0])] ?? functions.at(-1), inputs.slice(1));
    if (type === 'While') {
      let state = inputs;
      while (numberIn(this.#call(functions[0], state)[0])) state = this.#call(functions[1], state);
      return state;
    }
    const apply = (tensors, other = type) => runWithinLimits(other, tensors, attrs);
    const results = apply(inputs.map(({ value }) => value));
    if (results.some(({ size }) => size > MAX_SIZE)) throw new Inconclusive('a tensor has grown too large');
    const bounds = step.rule(apply, inputs, results);
    return results.map((value, i) => estimateOf(value, bounds[i]));
  }
}
