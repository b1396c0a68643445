import { allocateToOverwrite, fastLoops } from '../../core/fast-loops.js';
import { allocateArray } from '../../core/meter.js';
import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromStrings, numberOf, scalar, stringOf } from '../../core/values.js';
import { decodeWav, encodeWav } from '../../formats/wav.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { realFft } from '../../numerics/fft.js';
import { expectShape } from '../nn/operands.js';

implementShapeChecked('DecodeWav', {
  shape({ attrs, inputs: [contents] }) {
    expectShape(contents, [], 'contents');
    for (const name of ['desired_samples', 'desired_channels'] as const) {
      if (attrs[name] < -1) throw invalidArgument(`${name} must be -1 or more, not ${attrs[name]}`);
    }
    return [[attrs.desired_samples, attrs.desired_channels], []];
  },
  kernel({ attrs: { desired_samples, desired_channels } }, [contents]) {
    const { samples, channels, sampleRate } = decodeWav(stringOf(contents, 'contents'));
    const frames = samples.length / channels;
    const length = desired_samples < 0 ? frames : desired_samples;
    const width = desired_channels < 0 ? channels : desired_channels;
    const audio = Tensor.allocate('float32', [length, width]);
    const target = audio.elements;
    for (let frame = 0; frame < Math.min(length, frames); frame++) {
      for (let c = 0; c < width; c++) target[frame * width + c] = samples[frame * channels + Math.min(c, channels - 1)];
    }
    return [audio, scalar('int32', sampleRate)];
  },
});

implementShapeChecked('EncodeWav', {
  shape({ inputs: [audio, sampleRate] }) {
    withRank(audio.shape, 2, 'audio');
    return [expectShape(sampleRate, [], 'sample_rate')];
  },
  kernel(_, [audio, rate]) {
    const samples = audio.elements as Float32Array;
    return [
      fromStrings([], [encodeWav({ samples, channels: audio.shape[1], sampleRate: numberOf(rate, 'sample_rate') })]),
    ];
  },
});

implementShapeChecked('AudioSpectrogram', {
  shape({ attrs: { window_size, stride }, inputs: [input] }) {
    const [length, channels] = withRank(input.shape, 2, 'the input');
    if (window_size < 2) throw invalidArgument(`window_size must be at least 2, not ${window_size}`);
    if (stride < 1) throw invalidArgument(`stride must be positive, not ${stride}`);
    const frames = length < 0 ? -1 : Math.max(0, 1 + Math.floor((length - window_size) / stride));
    return [[channels, frames, 2 ** Math.ceil(Math.log2(window_size)) / 2 + 1]];
  },
  kernel({ attrs: { window_size, stride, magnitude_squared }, environment }, [input], [shape]) {
    const [channels, frames, bins] = shape;
    const result = allocateToOverwrite('float32', shape);
    if (!result.size) return [result];
    const [samples, target] = [input, result].map(floatsOf) as Float32Array[];
    const hann = allocateArray(Float64Array, window_size).map(
      (_, i) => 0.5 - 0.5 * Math.cos((2 * Math.PI * i) / window_size),
    );
    const framing = { channels, frames, stride, window: hann, length: 2 * (bins - 1) };
    if (fastLoops()?.spectrogram(target, samples, framing, magnitude_squared)) return [result];
    const padded = allocateArray(Float64Array, framing.length);
    const spectrum = allocateArray(Float64Array, 2 * bins);
    const fft = realFft(padded.length);
    for (let channel = 0, to = 0; channel < channels; channel++) {
      for (let frame = 0; frame < frames; frame++) {
        environment.checkDeadline();
        for (let i = 0; i < window_size; i++) padded[i] = samples[(frame * stride + i) * channels + channel] * hann[i];
        fft.forward(padded, spectrum);
        for (let i = 0; i < spectrum.length; i += 2) {
          const power = spectrum[i] * spectrum[i] + spectrum[i + 1] * spectrum[i + 1];
          target[to++] = magnitude_squared ? power : Math.sqrt(power);
        }
      }
    }
    return [result];
  },
});
