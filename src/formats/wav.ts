// WAV files of 16-bit PCM, the only kind that TensorFlow reads and writes.
import { allocateArray } from '../core/meter.js';
import { invalidArgument } from '../core/status.js';
import { decodeText, encodeText } from '../core/text.js';
import { viewOf } from './bytes.js';

export interface Audio {
  /** From -1 to 1, with the channels of each frame side by side. */
  readonly samples: Float32Array;
  readonly channels: number;
  readonly sampleRate: number;
}

const PCM = 1;
/** The real format code follows later in the chunk. */
const EXTENSIBLE = 0xfffe;
const FULL_SCALE = 32768;
const HEADER_BYTES = 44;

const tagAt = (bytes: Uint8Array, at: number): string => decodeText(bytes.subarray(at, at + 4));

function findChunk(bytes: Uint8Array, tag: string): DataView {
  const file = viewOf(bytes);
  for (let at = 12; at + 8 <= bytes.length;) {
    const size = file.getUint32(at + 4, true);
    const chunk = bytes.subarray(at + 8, at + 8 + size);
    if (chunk.length < size) {
      throw invalidArgument(`the WAV file is cut short: a chunk has ${chunk.length} of its ${size} bytes`);
    }
    if (tagAt(bytes, at) === tag) return viewOf(chunk);
    at += 8 + size + (size % 2);
  }
  throw invalidArgument(`the WAV file has no '${tag}' chunk`);
}

export function decodeWav(bytes: Uint8Array): Audio {
  if (tagAt(bytes, 0) !== 'RIFF' || tagAt(bytes, 8) !== 'WAVE') {
    throw invalidArgument('the contents are not a WAV file: they do not start with RIFF and WAVE');
  }
  const format = findChunk(bytes, 'fmt ');
  if (format.byteLength < 16) throw invalidArgument("the WAV file's 'fmt ' chunk is too short");
  const isExtensible = format.getUint16(0, true) === EXTENSIBLE && format.byteLength >= 26;
  const code = format.getUint16(isExtensible ? 24 : 0, true);
  const channels = format.getUint16(2, true);
  const frameBytes = format.getUint16(12, true);
  const bits = format.getUint16(14, true);
  if (code !== PCM || bits !== 16) {
    throw invalidArgument(`a WAV file must hold 16-bit PCM, but this one has format ${code} with ${bits} bits`);
  }
  if (!channels || frameBytes !== 2 * channels) {
    throw invalidArgument(`the WAV file states ${channels} channels in frames of ${frameBytes} bytes`);
  }
  const data = findChunk(bytes, 'data');
  const samples = allocateArray(Float32Array, Math.floor(data.byteLength / frameBytes) * channels);
  for (let i = 0; i < samples.length; i++) samples[i] = data.getInt16(2 * i, true) / FULL_SCALE;
  return { samples, channels, sampleRate: format.getUint32(4, true) };
}

export function encodeWav({ samples, channels, sampleRate }: Audio): Uint8Array {
  if (sampleRate < 1) throw invalidArgument(`the sample rate must be positive, not ${sampleRate}`);
  if (channels < 1 || channels > 0xffff) throw invalidArgument(`a WAV file has 1 to 65535 channels, not ${channels}`);
  const size = HEADER_BYTES + 2 * samples.length;
  if (size >= 2 ** 32) throw invalidArgument(`${samples.length} samples do not fit in a WAV file`);
  const bytes = allocateArray(Uint8Array, size);
  const file = viewOf(bytes);
  bytes.set(encodeText('RIFF'), 0);
  file.setUint32(4, size - 8, true);
  bytes.set(encodeText('WAVEfmt '), 8);
  file.setUint32(16, 16, true);
  file.setUint16(20, PCM, true);
  file.setUint16(22, channels, true);
  file.setUint32(24, sampleRate, true);
  file.setUint32(28, sampleRate * 2 * channels, true);
  file.setUint16(32, 2 * channels, true);
  file.setUint16(34, 16, true);
  bytes.set(encodeText('data'), 36);
  file.setUint32(40, size - HEADER_BYTES, true);
  for (let i = 0; i < samples.length; i++) {
    const level = Math.sign(samples[i]) * Math.round(Math.abs(samples[i]) * FULL_SCALE);
    file.setInt16(HEADER_BYTES + 2 * i, Math.max(-FULL_SCALE, Math.min(level, FULL_SCALE - 1)), true);
  }
  return bytes;
}
