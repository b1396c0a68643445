// The gated recurrent cell. Its reset gate `r` and update gate `u` lie side by side in `w_ru` and `b_ru`.
import { addDims, multiplyDims, withRank, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { emitAll } from '../../kernel/builder.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape } from './operands.js';
import { backpropToOperands, preactivations, sideBySide, sigmoid, weightsGradient } from './recurrent.js';

/** The shape of the state. */
function checkCell([x, h, gateWeights, cellWeights, gateBias, cellBias]: readonly ShapeInput[]): Shape {
  const [batch, inputs] = withRank(x.shape, 2, 'x');
  const state = expectShape(h, [batch, -1], 'h_prev');
  const cells = state[1];
  const gates = multiplyDims([2, cells]);
  expectShape(gateWeights, [addDims(inputs, cells), gates], 'w_ru');
  expectShape(cellWeights, [addDims(inputs, cells), cells], 'w_c');
  expectShape(gateBias, [gates], 'b_ru');
  expectShape(cellBias, [cells], 'b_c');
  return state;
}

function tabulate(shape: Shape, valueAt: (index: number) => number): Tensor {
  const result = Tensor.allocate('float32', shape);
  const values = result.elements;
  for (let i = 0; i < values.length; i++) values[i] = valueAt(i);
  return result;
}

implementShapeChecked('GRUBlockCell', {
  shape: ({ inputs }) => new Array<Shape>(4).fill(checkCell(inputs)),
  kernel(_, [x, previous, gateWeights, cellWeights, gateBias, cellBias], [shape]) {
    const cells = shape[1];
    const gates = floatsOf(preactivations(x, previous, gateWeights, gateBias));
    const [reset, update] = [0, cells].map((at) => tabulate(shape, (i) => sigmoid(gates[2 * i - (i % cells) + at])));
    const [h, r, u] = [previous, reset, update].map(floatsOf);
    const sums = floatsOf(
      preactivations(
        x,
        tabulate(shape, (i) => h[i] * r[i]),
        cellWeights,
        cellBias,
      ),
    );
    const candidate = tabulate(shape, (i) => Math.tanh(sums[i]));
    const c = floatsOf(candidate);
    return [reset, update, candidate, tabulate(shape, (i) => c[i] + u[i] * (h[i] - c[i]))];
  },
});

implementShapeChecked('GRUBlockCellGrad', {
  shape({ inputs }) {
    const state = ['r', 'u', 'c', 'd_h'].reduce(
      (known, name, i) => expectShape(inputs[6 + i], known, name),
      checkCell(inputs),
    );
    const gates = expectShape(inputs[2], [-1, multiplyDims([2, state[1]])], 'w_ru')[1];
    return [expectShape(inputs[0], [state[0], -1], 'x'), state, state, [state[0], gates]];
  },
  kernel(_, [, previous, gateWeights, cellWeights, , , ...saved], [inputShape, shape]) {
    const [h, r, u, c, dh] = [previous, ...saved].map(floatsOf);
    const dCandidate = tabulate(shape, (i) => dh[i] * (1 - u[i]) * (1 - c[i] * c[i]));
    const [dxByCandidate, dResetState] = backpropToOperands(dCandidate, cellWeights, shape[1]).map(floatsOf);
    const dGates = sideBySide(
      tabulate(shape, (i) => dResetState[i] * h[i] * r[i] * (1 - r[i])),
      tabulate(shape, (i) => dh[i] * (h[i] - c[i]) * u[i] * (1 - u[i])),
    );
    const [dxByGates, dhByGates] = backpropToOperands(dGates, gateWeights, shape[1]).map(floatsOf);
    return [
      tabulate(inputShape, (i) => dxByGates[i] + dxByCandidate[i]),
      tabulate(shape, (i) => dhByGates[i] + dResetState[i] * r[i] + dh[i] * u[i]),
      dCandidate,
      dGates,
    ];
  },
});

// The gates are only saved for the way back, so gradients enter by `h` alone.
implementGradient('GRUBlockCell', ({ inputs, outputs: [r, u, c] }, gradients) => {
  const [x, hPrev] = inputs;
  const [dx, dhPrev, dCandidate, dGates] = emitAll('GRUBlockCellGrad', [...inputs, r, u, c, gradients[3]]);
  const dWeights = [weightsGradient(x, hPrev, dGates), weightsGradient(x, ops.mul(hPrev, r), dCandidate)];
  return [dx, dhPrev, ...dWeights, ops.sum(dGates, 0), ops.sum(dCandidate, 0)];
});
