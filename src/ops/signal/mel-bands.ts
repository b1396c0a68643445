// The tables that take a spectrum to mel-frequency cepstral coefficients.
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import type { AttrsOf } from '../../kernel/registry.js';

export const ENERGY_FLOOR = 1e-12;

const melOf = (hertz: number): number => 1127 * Math.log1p(hertz / 700);

/** A bin gives the share `rise` of its magnitude to `band`, and the rest to the band below. */
interface BinShare {
  readonly bin: number;
  readonly band: number;
  readonly rise: number;
}

/** Triangular bands, evenly spaced in mels. */
export function melShares(attrs: AttrsOf<'Mfcc'>, bins: number, sampleRate: number): BinShare[] {
  const { lower_frequency_limit: lower, upper_frequency_limit: upper, filterbank_channel_count: bands } = attrs;
  if (sampleRate < 1) throw invalidArgument(`sample_rate must be positive, not ${sampleRate}`);
  const hertzPerBin = sampleRate / 2 / (bins - 1);
  const last = Math.floor(upper / hertzPerBin);
  if (last >= bins) {
    throw invalidArgument(
      `upper_frequency_limit is ${upper}, which is more than half the sample rate of ${sampleRate}`,
    );
  }
  const spacing = (melOf(upper) - melOf(lower)) / (bands + 1);
  const shares: BinShare[] = [];
  for (let bin = Math.floor(1.5 + lower / hertzPerBin); bin <= last; bin++) {
    const position = (melOf(bin * hertzPerBin) - melOf(lower)) / spacing;
    const band = Math.min(Math.floor(position), bands);
    shares.push({ bin, band, rise: position - band });
  }
  return shares;
}

export function cosineTransform(coefficients: number, bands: number): Float64Array {
  return Tensor.allocate('float64', [coefficients, bands]).elements.map(
    (_, i) => Math.sqrt(2 / bands) * Math.cos((Math.PI / bands) * Math.floor(i / bands) * ((i % bands) + 0.5)),
  );
}
