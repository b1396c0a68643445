// Mel-frequency cepstral coefficients of a power spectrogram.
import { allocateArray } from '../../core/meter.js';
import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, numberOf } from '../../core/values.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { expectShape } from '../nn/operands.js';
import { cosineTransform, ENERGY_FLOOR, melShares } from './mel-bands.js';

implementShapeChecked('Mfcc', {
  shape({ attrs, inputs: [spectrogram, sampleRate] }) {
    const { lower_frequency_limit: lower, upper_frequency_limit: upper } = attrs;
    const { filterbank_channel_count: bands, dct_coefficient_count: coefficients } = attrs;
    const [channels, frames, bins] = withRank(spectrogram.shape, 3, 'the spectrogram');
    expectShape(sampleRate, [], 'sample_rate');
    if (bins === 0 || bins === 1) throw invalidArgument(`the spectrogram must have at least 2 bins, not ${bins}`);
    if (!(lower >= 0 && upper > lower)) {
      throw invalidArgument(`the frequency limits must rise from 0 or more, but are ${lower} and ${upper}`);
    }
    if (coefficients < 1 || coefficients > bands) {
      throw invalidArgument(
        `dct_coefficient_count must be from 1 to the ${bands} filterbank channels, not ${coefficients}`,
      );
    }
    return [[channels, frames, coefficients]];
  },
  kernel({ attrs, environment }, [spectrogram, sampleRate], [shape]) {
    const { filterbank_channel_count: bands, dct_coefficient_count: coefficients } = attrs;
    const bins = spectrogram.shape[2];
    const result = Tensor.allocate('float32', shape);
    if (!result.size) return [result];
    const shares = melShares(attrs, bins, numberOf(sampleRate, 'sample_rate'));
    const cosines = cosineTransform(coefficients, bands);
    const [power, target] = [spectrogram, result].map(floatsOf);
    const energies = allocateArray(Float64Array, bands);
    for (let from = 0, to = 0; from < power.length; from += bins) {
      environment.checkDeadline();
      energies.fill(0);
      for (const { bin, band, rise } of shares) {
        const magnitude = Math.sqrt(power[from + bin]);
        if (band > 0) energies[band - 1] += magnitude * (1 - rise);
        if (band < bands) energies[band] += magnitude * rise;
      }
      for (let band = 0; band < bands; band++) energies[band] = Math.log(Math.max(energies[band], ENERGY_FLOOR));
      for (let i = 0; i < coefficients; i++) {
        let sum = 0;
        for (let band = 0; band < bands; band++) sum += cosines[i * bands + band] * energies[band];
        target[to++] = sum;
      }
    }
    return [result];
  },
});
