// The arithmetic of a convolution and its two backprops, with the channels last.
import { isFloat, type DType, type FloatArray } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { extractRun, transposed } from '../../core/movement.js';
import type { Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers } from '../../core/values.js';
import { runOp } from '../../kernel/compose.js';
import type { WindowWalk } from './window-walk.js';

/** Each group of `inputs` channels gives its own `outputs` channels. The filter is [taps, inputs, groups, outputs]. */
export interface Convolution {
  readonly walk: WindowWalk;
  readonly groups: number;
  readonly inputs: number;
  readonly outputs: number;
}

/** Bounds the memory for patches, and the time between two polls of the deadline. */
const ELEMENTS_PER_BLOCK = 2 ** 18;
const LEAST_ROWS_PER_BLOCK = 64;

/** With one input channel in each group, the matrices would be too thin to be worth building. */
const isDepthwise = ({ groups, inputs }: Convolution, dtype: DType): boolean =>
  inputs === 1 && groups > 1 && isFloat(dtype);

const multiply = (a: Tensor, b: Tensor, adj_x = false, adj_y = false): Tensor =>
  runOp('BatchMatMulV2', [a, b], { adj_x, adj_y })[0];

function swapOuterAxes(tensor: Tensor, [a, b, c]: Shape): Tensor {
  return a === 1 || b === 1 ? tensor.reshaped([b, a, c]) : transposed(tensor.reshaped([a, b, c]), [1, 0, 2]);
}

const filterByGroup = ({ walk, groups, inputs, outputs }: Convolution, filter: Tensor): Tensor =>
  swapOuterAxes(filter, [walk.windowSize * inputs, groups, outputs]);

function outputByGroup({ groups, outputs }: Convolution, output: Tensor, first: number, rows: number): Tensor {
  const shape = [rows, groups, outputs];
  return swapOuterAxes(extractRun(output, first * groups * outputs, shape), shape);
}

function forEachBlock(convolution: Convolution, visit: (first: number, rows: number) => void): void {
  const { walk, groups, inputs, outputs } = convolution;
  const rowSize = groups * Math.max(walk.windowSize * inputs, outputs);
  const rows = Math.max(LEAST_ROWS_PER_BLOCK, Math.floor(ELEMENTS_PER_BLOCK / rowSize));
  for (let first = 0; first < walk.windows; first += rows) visit(first, Math.min(rows, walk.windows - first));
}

/** What some windows read, as a matrix for each group: [groups, rows, taps * inputs]. */
function gatherPatches({ walk, groups, inputs }: Convolution, input: Tensor, first: number, rows: number): Tensor {
  const { positions, taps, windowSize } = walk;
  const patches = Tensor.allocate(input.dtype, [groups, rows, windowSize * inputs]);
  const source = floatsOf(input);
  const target = floatsOf(patches);
  for (let row = 0; row < rows; row++) {
    for (let k = walk.moveTo(first + row) - 1; k >= 0; k--) {
      for (let group = 0, from = positions[k] * groups * inputs; group < groups; group++) {
        const to = ((group * rows + row) * windowSize + taps[k]) * inputs;
        for (let c = 0; c < inputs; c++) target[to + c] = source[from++];
      }
    }
  }
  return patches;
}

/** The transpose of `gatherPatches`. */
function scatterPatches({ walk, groups, inputs }: Convolution, patches: Tensor, first: number, sums: FloatArray): void {
  const { positions, taps, windowSize } = walk;
  const rows = patches.shape[1];
  const source = floatsOf(patches);
  for (let row = 0; row < rows; row++) {
    for (let k = walk.moveTo(first + row) - 1; k >= 0; k--) {
      for (let group = 0, to = positions[k] * groups * inputs; group < groups; group++) {
        const from = ((group * rows + row) * windowSize + taps[k]) * inputs;
        for (let c = 0; c < inputs; c++) sums[to++] += source[from + c];
      }
    }
  }
}

function convolveDepthwise(convolution: Convolution, x: FloatArray, filter: FloatArray, y: FloatArray): void {
  const { walk, groups, outputs } = convolution;
  const { positions, taps } = walk;
  const depth = groups * outputs;
  const sums = allocateArray(Float64Array, depth);
  for (let window = 0; window < walk.windows; window++) {
    sums.fill(0);
    for (let k = walk.moveTo(window) - 1; k >= 0; k--) {
      const from = positions[k] * groups;
      const tap = taps[k] * depth;
      for (let m = 0; m < outputs; m++) {
        for (let c = 0, o = m; c < groups; c++, o += outputs) sums[o] += x[from + c] * filter[tap + o];
      }
    }
    y.set(sums, window * depth);
  }
}

export function convolve(convolution: Convolution, input: Tensor, filter: Tensor, shape: Shape): Tensor {
  const { groups, outputs } = convolution;
  const result = Tensor.allocate(input.dtype, shape);
  if (!result.size || !input.size || !filter.size) return result;
  if (isDepthwise(convolution, input.dtype)) {
    convolveDepthwise(convolution, floatsOf(input), floatsOf(filter), floatsOf(result));
    return result;
  }
  const weights = filterByGroup(convolution, filter);
  forEachBlock(convolution, (first, rows) => {
    const product = multiply(gatherPatches(convolution, input, first, rows), weights);
    floatsOf(result).set(floatsOf(swapOuterAxes(product, [groups, rows, outputs])), first * groups * outputs);
  });
  return result;
}

export function backpropToInput(convolution: Convolution, filter: Tensor, gradient: Tensor, shape: Shape): Tensor {
  const { walk, groups, outputs } = convolution;
  const { dtype } = gradient;
  const result = Tensor.allocate(isFloat(dtype) ? 'float64' : dtype, shape);
  const sums = floatsOf(result);
  if (!result.size || !gradient.size || !filter.size) return Tensor.allocate(dtype, shape);
  if (isDepthwise(convolution, dtype)) {
    const weights = floatsOf(filter);
    const dy = floatsOf(gradient);
    const depth = groups * outputs;
    for (let window = 0; window < walk.windows; window++) {
      for (let k = walk.moveTo(window) - 1; k >= 0; k--) {
        const to = walk.positions[k] * groups;
        const tap = walk.taps[k] * depth;
        for (let m = 0; m < outputs; m++) {
          for (let c = 0, o = m; c < groups; c++, o += outputs)
            sums[to + c] += dy[window * depth + o] * weights[tap + o];
        }
      }
    }
  } else {
    const weights = filterByGroup(convolution, filter);
    forEachBlock(convolution, (first, rows) => {
      const patches = multiply(outputByGroup(convolution, gradient, first, rows), weights, false, true);
      scatterPatches(convolution, patches, first, sums);
    });
  }
  return fromNumbers(dtype, shape, sums);
}

export function backpropToFilter(convolution: Convolution, input: Tensor, gradient: Tensor, shape: Shape): Tensor {
  const { walk, groups, inputs, outputs } = convolution;
  const { dtype } = gradient;
  const sums = Tensor.allocate('float64', shape).elements;
  if (!sums.length || !gradient.size || !input.size) return Tensor.allocate(dtype, shape);
  if (isDepthwise(convolution, dtype)) {
    const x = floatsOf(input);
    const dy = floatsOf(gradient);
    const depth = groups * outputs;
    for (let window = 0; window < walk.windows; window++) {
      for (let k = walk.moveTo(window) - 1; k >= 0; k--) {
        const from = walk.positions[k] * groups;
        const tap = walk.taps[k] * depth;
        for (let m = 0; m < outputs; m++) {
          for (let c = 0, o = m; c < groups; c++, o += outputs) sums[tap + o] += dy[window * depth + o] * x[from + c];
        }
      }
    }
  } else {
    forEachBlock(convolution, (first, rows) => {
      const patches = gatherPatches(convolution, input, first, rows);
      const product = multiply(patches, outputByGroup(convolution, gradient, first, rows), true);
      const terms = floatsOf(swapOuterAxes(product, [groups, walk.windowSize * inputs, outputs]));
      for (let i = 0; i < sums.length; i++) sums[i] += terms[i];
    });
  }
  return fromNumbers(dtype, shape, sums);
}
