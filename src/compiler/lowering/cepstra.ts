// Mel-frequency cepstral coefficients, as a product with the bands and one with the cosines.
import { Tensor } from '../../core/tensor.js';
import { numberOf } from '../../core/values.js';
import { cosineTransform, ENERGY_FLOOR, melShares } from '../../ops/signal/mel-bands.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { sliced } from '../primitives/view.js';
import { defineLowering } from './lowering.js';
import { Pending } from './operand.js';

const MAX_TABLE_SIZE = 2 ** 20;

defineLowering('Mfcc', {
  needsHost: true,
  lower({ attrs, graph, view, known, apply, outputShape }, [power, sampleRate]) {
    const { filterbank_channel_count: bands, dct_coefficient_count: coefficients } = attrs;
    const [channels, frames, bins] = power.shape;
    if (Math.max(bins, coefficients) * bands > MAX_TABLE_SIZE) throw new Refusal('its tables would be too large');
    const shares = melShares(attrs, bins, numberOf(known(sampleRate), 'sample_rate'));
    if (!shares.length) throw new Refusal('no bin is within its limits');
    const weights = Tensor.allocate('float32', [shares.length, bands]);
    shares.forEach(({ band, rise }, row) => {
      if (band > 0) weights.elements[row * bands + band - 1] = 1 - rise;
      if (band < bands) weights.elements[row * bands + band] = rise;
    });
    const product = (rows: View, table: Tensor, transposed: boolean): View =>
      view(apply('MatMul', [new Pending('float32', rows), table], { transpose_b: transposed }));
    const used = sliced(graph.reshape(view(power), [channels * frames, bins]), 1, shares[0].bin, shares.length);
    const energies = product(graph.map('sqrt', used), weights, false);
    const levels = graph.map('log', graph.map('maximum', energies, graph.float(ENERGY_FLOOR)));
    // All the cosines but the first sum to zero, which in float32 they would not. So the bands' mean goes round them.
    const mean = graph.map('divide', graph.reduce('add', levels, [1]), graph.float(bands));
    const cosines = Tensor.wrap(
      'float32',
      [coefficients, bands],
      new Float32Array(cosineTransform(coefficients, bands)),
    );
    const ofMean = Tensor.allocate('float32', [coefficients]);
    ofMean.elements[0] = Math.sqrt(2 * bands);
    const rest = product(graph.map('subtract', levels, mean), cosines, true);
    return [graph.reshape(graph.map('add', rest, graph.map('multiply', mean, graph.constant(ofMean))), outputShape())];
  },
});
