// The LSTM and GRU cells that are one op each. The names are those of the ops' definitions.
import { range } from '../../core/shape.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { indexed, sliced } from '../primitives/view.js';
import { alongAxis, scalarValue } from './elementwise.js';
import { defineLowering, withT } from './lowering.js';
import { matrixProduct } from './products.js';
import { clamped, plus } from './shorthand.js';

const MAX_UNROLLED_STEPS = 1024;
const accepts = withT('float32');

interface CellAttrs {
  readonly use_peephole: boolean;
  readonly forget_bias?: number;
  readonly cell_clip: number;
}

/** The first rows of a cell's weights are for its input. All the steps of a sequence can take them at once. */
const fromInput = (g: PrimitiveGraph, x: View, w: View, bias: View): View =>
  g.map('add', matrixProduct(g, x, sliced(w, 0, 0, x.shape.at(-1)!)), bias);

/** Adds what the last rows make of the state, and cuts the sum into gates as wide as that. */
function gatesOf(g: PrimitiveGraph, ofInput: View, h: View, w: View): View[] {
  const cells = h.shape[1];
  const sums = g.map('add', matrixProduct(g, h, sliced(w, 0, w.shape[0] - cells, cells)), ofInput);
  return range(w.shape[1] / cells).map((gate) => sliced(sums, 1, gate * cells, cells));
}

/** From the gates `i`, `ci`, `f` and `o` to the ops' seven outputs. */
function lstmStep(g: PrimitiveGraph, attrs: CellAttrs, gates: View[], csPrev: View, peepholes: View[]): View[] {
  const { use_peephole: peeps, forget_bias: forgetBias, cell_clip: clip } = attrs;
  const gate = (sum: View, state: View, peephole: number): View =>
    g.map('sigmoid', peeps ? g.map('add', sum, g.map('multiply', state, peepholes[peephole])) : sum);
  const i = gate(gates[0], csPrev, 0);
  const ci = g.map('tanh', gates[1]);
  const f = gate(forgetBias ? plus(g, gates[2], forgetBias) : gates[2], csPrev, 1);
  let cs = g.map('add', g.map('multiply', i, ci), g.map('multiply', f, csPrev));
  if (clip > 0) cs = clamped(g, cs, g.float(-clip), g.float(clip));
  const [o, co] = [gate(gates[3], cs, 2), g.map('tanh', cs)];
  return [i, cs, f, o, ci, co, g.map('multiply', o, co)];
}

defineLowering('LSTMBlockCell', {
  accepts,
  lower({ attrs, graph, view }, inputs) {
    const [x, cs, h, w, wci, wcf, wco, b] = inputs.map(view);
    return lstmStep(graph, attrs, gatesOf(graph, fromInput(graph, x, w, b), h, w), cs, [wci, wcf, wco]);
  },
});

defineLowering(['BlockLSTM', 'BlockLSTMV2'], {
  accepts,
  lower({ op, attrs, graph, view, check }, [limit, ...inputs]) {
    const [x, csFirst, hFirst, w, wci, wcf, wco, b] = inputs.map(view);
    const [length] = x.shape;
    if (length > MAX_UNROLLED_STEPS) throw new Refusal('it is too long to unroll');
    const ofInputs = fromInput(graph, x, w, b);
    let [cs, h] = [csFirst, hFirst];
    const steps = range(length).map((t) => {
      const [i, second, third, o] = gatesOf(graph, indexed(ofInputs, 0, t), h, w);
      const gates = op.type === 'BlockLSTM' ? [i, second, third, o] : [i, third, second, o];
      const outputs = lstmStep(graph, attrs, gates, cs, [wci, wcf, wco]);
      [cs, h] = [outputs[1], outputs[6]];
      return outputs;
    });
    const sequences = steps[0].map((_, k) =>
      graph.stack(
        steps.map((outputs) => outputs[k]),
        0,
      ),
    );
    if (scalarValue(limit) === length) return sequences;
    // The steps from the limit on are computed all the same, and then made zeros.
    const times = graph.sequence(length + 1);
    const end = graph.gather(times, 0, view(limit));
    check(end);
    const isRun = graph.map('lessInt', alongAxis(sliced(times, 0, 0, length), 0, 3), end);
    return sequences.map((sequence) => graph.map('and', isRun, sequence));
  },
});

defineLowering('GRUBlockCell', {
  accepts,
  lower({ graph: g, view }, inputs) {
    const [x, h, gateWeights, cellWeights, gateBias, cellBias] = inputs.map(view);
    const [r, u] = gatesOf(g, fromInput(g, x, gateWeights, gateBias), h, gateWeights).map((sum) =>
      g.map('sigmoid', sum),
    );
    const c = g.map(
      'tanh',
      ...gatesOf(g, fromInput(g, x, cellWeights, cellBias), g.map('multiply', h, r), cellWeights),
    );
    return [r, u, c, g.map('add', c, g.map('multiply', u, g.map('subtract', h, c)))];
  },
});
