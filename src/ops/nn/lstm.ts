// The LSTM cell, for one step and for a sequence. As in the ops' definitions, `i`, `f` and `o` are the gates, `cs` is
// the cell's state, and `ci` and `co` are the tanh of its input and of its state.
import { copyRun, extractRun } from '../../core/movement.js';
import { addDims, multiplyDims, sizeOf, withRank, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, numberOf, scalar } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { runOp } from '../../kernel/compose.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape } from './operands.js';
import { backpropToOperands, preactivations, product, sideBySide, sigmoid, weightsGradient } from './recurrent.js';

interface CellAttrs {
  readonly use_peephole: boolean;
  readonly forget_bias?: number;
  readonly cell_clip?: number;
}

/** Which quarter of the weights holds `ci` and which `f`. The first is `i`, and the last `o`. */
interface GateOrder {
  readonly ci: number;
  readonly f: number;
}

const ICFO: GateOrder = { ci: 1, f: 2 };
const IFCO: GateOrder = { ci: 2, f: 1 };
const STEP_OUTPUTS = ['i', 'cs', 'f', 'o', 'ci', 'co', 'h'];

const zeros = (shape: Shape): Tensor => Tensor.allocate('float32', shape);
const add = (a: Tensor, b: Tensor): Tensor => runOp('AddV2', [a, b])[0];
const stepOf = (sequence: Tensor, t: number): Tensor =>
  extractRun(sequence, t * sizeOf(sequence.shape, 1), sequence.shape.slice(1));

/** Checks the inputs from `x` to `b`, and the named ones after them, which are all shaped like the result. */
function checkCell(inputs: readonly ShapeInput[], rank: number, laterNames: readonly string[] = []): Shape {
  const [x, csPrev, hPrev, w, wci, wcf, wco, b, ...later] = inputs;
  const inputShape = withRank(x.shape, rank, 'x');
  const [gates] = withRank(b.shape, 1, 'b');
  if (gates % 4 > 0) throw invalidArgument(`b must have four entries for each cell, but has ${gates}`);
  const expected = [inputShape[rank - 2], gates < 0 ? -1 : gates / 4];
  const state = expectShape(hPrev, expectShape(csPrev, expected, 'cs_prev'), 'h_prev');
  const cells = state[1];
  expectShape(w, [addDims(inputShape[rank - 1], cells), multiplyDims([4, cells])], 'w');
  for (const [name, peephole] of Object.entries({ wci, wcf, wco })) expectShape(peephole, [cells], name);
  return laterNames.reduce((known, name, i) => expectShape(later[i], known, name), [
    ...inputShape.slice(0, -2),
    ...state,
  ] as Shape);
}

function forwardStep(attrs: CellAttrs, order: GateOrder, inputs: readonly Tensor[]): Tensor[] {
  const [x, state, output, w, , , , b] = inputs;
  const { use_peephole: peeps, forget_bias = 0, cell_clip = 0 } = attrs;
  const cells = state.shape[1];
  const results = STEP_OUTPUTS.map(() => zeros(state.shape));
  const [i, cs, f, o, ci, co, h] = results.map(floatsOf);
  const [csPrev, wci, wcf, wco] = [state, ...inputs.slice(4, 7)].map(floatsOf);
  const gates = floatsOf(preactivations(x, output, w, b));
  for (let n = 0; n < cs.length; n++) {
    const cell = n % cells;
    const at = 4 * (n - cell) + cell;
    i[n] = sigmoid(gates[at] + (peeps ? csPrev[n] * wci[cell] : 0));
    f[n] = sigmoid(gates[at + order.f * cells] + forget_bias + (peeps ? csPrev[n] * wcf[cell] : 0));
    ci[n] = Math.tanh(gates[at + order.ci * cells]);
    cs[n] = i[n] * ci[n] + f[n] * csPrev[n];
    if (cell_clip > 0) cs[n] = Math.max(-cell_clip, Math.min(cs[n], cell_clip));
    o[n] = sigmoid(gates[at + 3 * cells] + (peeps ? cs[n] * wco[cell] : 0));
    co[n] = Math.tanh(cs[n]);
    h[n] = o[n] * co[n];
  }
  return results;
}

/**
 * Gives the gradients of the previous state and of the gates, and adds to those of the peepholes. `values` are
 * `cs_prev`, the step's outputs without `h`, and the gradients of `cs` and `h`. As in TensorFlow, clipping is ignored.
 */
function backwardStep(
  { use_peephole }: CellAttrs,
  order: GateOrder,
  values: readonly Tensor[],
  peepholes: readonly Tensor[],
  peepholeGradients: readonly Tensor[],
): Tensor[] {
  const [batch, cells] = values[0].shape;
  const results = [zeros([batch, cells]), zeros([batch, 4 * cells])];
  const [csPrev, i, cs, f, o, ci, co, csGrad, hGrad] = values.map(floatsOf);
  const [dcsPrev, dGates, wci, wcf, wco, dwci, dwcf, dwco] = [...results, ...peepholes, ...peepholeGradients].map(
    floatsOf,
  );
  for (let n = 0; n < cs.length; n++) {
    const cell = n % cells;
    const at = 4 * (n - cell) + cell;
    const dOut = hGrad[n] * co[n] * o[n] * (1 - o[n]);
    const dcs = csGrad[n] + hGrad[n] * o[n] * (1 - co[n] * co[n]) + (use_peephole ? dOut * wco[cell] : 0);
    const dIn = dcs * ci[n] * i[n] * (1 - i[n]);
    const dForget = dcs * csPrev[n] * f[n] * (1 - f[n]);
    dGates[at] = dIn;
    dGates[at + order.ci * cells] = dcs * i[n] * (1 - ci[n] * ci[n]);
    dGates[at + order.f * cells] = dForget;
    dGates[at + 3 * cells] = dOut;
    dcsPrev[n] = dcs * f[n];
    if (use_peephole) {
      dcsPrev[n] += dIn * wci[cell] + dForget * wcf[cell];
      dwci[cell] += dIn * csPrev[n];
      dwcf[cell] += dForget * csPrev[n];
      dwco[cell] += dOut * cs[n];
    }
  }
  return results;
}

implementShapeChecked('LSTMBlockCell', {
  shape: ({ inputs }) => new Array<Shape>(STEP_OUTPUTS.length).fill(checkCell(inputs, 2)),
  kernel: ({ attrs }, inputs) => forwardStep(attrs, ICFO, inputs),
});

implementShapeChecked('LSTMBlockCellGrad', {
  shape({ inputs }) {
    const [batch, cells] = checkCell(inputs, 2, [...STEP_OUTPUTS.slice(0, -1), 'cs_grad', 'h_grad']);
    return [[batch, cells], [batch, multiplyDims([4, cells])], [cells], [cells], [cells]];
  },
  kernel({ attrs }, inputs, shapes) {
    const peepholeGradients = shapes.slice(2).map(zeros);
    const values = [inputs[1], ...inputs.slice(8)];
    return [...backwardStep(attrs, ICFO, values, inputs.slice(4, 7), peepholeGradients), ...peepholeGradients];
  },
});

/** The steps from `seq_len_max` on are left as zeros. */
function stepCount(limit: Tensor, x: Tensor, state: Tensor): number {
  const steps = numberOf(limit, 'seq_len_max');
  if (steps < 0 || steps > x.shape[0])
    throw invalidArgument(`seq_len_max must be from 0 to ${x.shape[0]}, not ${steps}`);
  return state.size ? steps : 0;
}

for (const [version, order] of [
  ['', ICFO],
  ['V2', IFCO],
] as const) {
  implementShapeChecked(`BlockLSTM${version}`, {
    shape({ inputs: [limit, ...inputs] }) {
      expectShape(limit, [], 'seq_len_max');
      return new Array<Shape>(STEP_OUTPUTS.length).fill(checkCell(inputs, 3));
    },
    kernel({ attrs, environment }, [limit, x, cs, h, ...weights], shapes) {
      const steps = stepCount(limit, x, cs);
      const sequences = shapes.map(zeros);
      for (let t = 0; t < steps; t++) {
        environment.checkDeadline();
        const results = forwardStep(attrs, order, [stepOf(x, t), cs, h, ...weights]);
        results.forEach((result, k) => copyRun(sequences[k], t * result.size, result, 0, result.size));
        [, cs, , , , , h] = results;
      }
      return sequences;
    },
  });

  implementShapeChecked(`BlockLSTMGrad${version}`, {
    shape({ inputs: [limit, ...inputs] }) {
      expectShape(limit, [], 'seq_len_max');
      checkCell(inputs, 3, [...STEP_OUTPUTS, 'cs_grad', 'h_grad']);
      return [3, 2, 2, 2, 1, 1, 1, 1].map((rank, k) => withRank(inputs[k].shape, rank, `input ${k + 1}`));
    },
    kernel({ attrs, environment }, [limit, x, csFirst, hFirst, w, wci, wcf, wco, , ...saved], shapes) {
      const [, cs, , , , , h, csGrad, hGrad] = saved;
      const dx = zeros(shapes[0]);
      const peepholeGradients = shapes.slice(4, 7).map(zeros);
      let [dcs, dh, dw, db] = [1, 2, 3, 7].map((k) => zeros(shapes[k]));
      for (let t = stepCount(limit, x, csFirst) - 1; t >= 0; t--) {
        environment.checkDeadline();
        const [csPrev, hPrev] = t ? [stepOf(cs, t - 1), stepOf(h, t - 1)] : [csFirst, hFirst];
        const outputs = saved.slice(0, 6).map((sequence) => stepOf(sequence, t));
        const values = [csPrev, ...outputs, add(dcs, stepOf(csGrad, t)), add(dh, stepOf(hGrad, t))];
        const [dcsPrev, dGates] = backwardStep(attrs, order, values, [wci, wcf, wco], peepholeGradients);
        const [dxStep, dhPrev] = backpropToOperands(dGates, w, csFirst.shape[1]);
        copyRun(dx, t * dxStep.size, dxStep, 0, dxStep.size);
        dw = add(dw, product(sideBySide(stepOf(x, t), hPrev), dGates, true));
        db = add(db, runOp('Sum', [dGates, scalar('int32', 0)])[0]);
        [dcs, dh] = [dcsPrev, dhPrev];
      }
      return [dx, dcs, dh, dw, ...peepholeGradients, db];
    },
  });
}

// As in TensorFlow, gradients enter by `cs` and `h` alone: the other outputs are only saved for the way back.
for (const version of ['', 'V2'] as const) {
  implementGradient(`BlockLSTM${version}`, ({ inputs, outputs, attrs }, gradients) => [
    null,
    ...ops.related(`BlockLSTMGrad${version}`, [...inputs, ...outputs, gradients[1], gradients[6]], attrs),
  ]);
}

implementGradient('LSTMBlockCell', ({ inputs, outputs, attrs }, gradients) => {
  const [x, , hPrev, w] = inputs;
  const operands = [...inputs, ...outputs.slice(0, -1), gradients[1], gradients[6]];
  const [dcsPrev, dGates, ...dPeepholes] = ops.related('LSTMBlockCellGrad', operands, attrs);
  const [dx, dhPrev] = ops.split(emit('MatMul', [dGates, w], { transpose_b: true }), [ops.dim(x, 1), -1], 1);
  return [dx, dcsPrev, dhPrev, weightsGradient(x, hPrev, dGates), ...dPeepholes, ops.sum(dGates, 0)];
});
