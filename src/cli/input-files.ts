// `--input NAME=FILE`: one input from an array, an image or a sound.
import { integerRange, isFloat, isInteger, type DType } from '../core/dtype.js';
import { transposed } from '../core/movement.js';
import { formatSpec, isCompatible, type Shape, type TensorSpec } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { fromNumbers, fromStrings, numbersOf } from '../core/values.js';
import { hasMagic } from '../formats/bytes.js';
import { refuseFailedDownload, refuseLfsPointer } from '../formats/identify.js';
import { decodeImage } from '../formats/image/decode.js';
import { imageFormatOf } from '../formats/image/image.js';
import { decodeNpy, isNpy } from '../formats/npy.js';
import { decodeWav } from '../formats/wav.js';
import type { Signature } from '../model/signature.js';
import { disk } from '../platform/disk.js';
import { inputOf, UNNAMED } from './tensor-files.js';

export interface InputFileOptions {
  readonly input?: string[];
  /** What black and white are, for an input of floats. */
  readonly pixelRange?: readonly [number, number];
}

/** Splits each `NAME=VALUE` of an option. A value alone is `UNNAMED`. */
export function assignmentsOf(option: string, items: readonly string[] = []): Map<string, string> {
  const assignments = new Map<string, string>();
  for (const item of items) {
    const at = item.indexOf('=');
    const name = at < 0 ? UNNAMED : item.slice(0, at);
    if (assignments.has(name))
      throw invalidArgument(`${option} gives ${name ? `'${name}'` : 'a value without a name'} twice`);
    assignments.set(name, item.slice(at + 1));
  }
  return assignments;
}

const canHold = (dtype: DType, least: number, greatest: number): boolean =>
  isFloat(dtype) || (isInteger(dtype) && integerRange(dtype)[0] <= least && integerRange(dtype)[1] >= greatest);

function fit(spec: TensorSpec, shapes: readonly Shape[], found: string): Shape {
  const shape = shapes.find((candidate) => isCompatible(spec.shape, candidate));
  if (!shape) throw invalidArgument(`${found}, which does not fit ${formatSpec(spec)}`);
  return shape;
}

function pixelsOf(bytes: Uint8Array, spec: TensorSpec, range: InputFileOptions['pixelRange']): Tensor {
  const { dtype, shape } = spec;
  if (!canHold(dtype, 0, 255)) throw invalidArgument(`pixels cannot be ${dtype}`);
  const isChannelCount = (size: number | undefined): boolean => [1, 3, 4].includes(size!);
  const isPlanar = shape?.length === 4 && isChannelCount(shape[1]) && !isChannelCount(shape[3]);
  const declared = shape && shape.length >= 3 ? shape.at(isPlanar ? 1 : -1) : 0;
  const isGrey = shape?.length === 3 && declared! > 4;
  const channels = isChannelCount(declared) ? declared! : Number(isGrey);
  const isWide = dtype === 'uint16';
  const image = decodeImage(bytes, { channels, dtype: isWide ? 'uint16' : 'uint8', maxFrames: 1 });
  const [, height, width, depth] = image.shape;
  const arranged = isPlanar ? transposed(image, [0, 3, 1, 2]) : image;
  const grey = depth === 1 ? [[1, height, width], [height, width]] : []; // prettier-ignore
  const fitted = fit(
    spec,
    [arranged.shape, [height, width, depth], ...grey, [1, image.size]],
    `the image is ${height} high and ${width} wide, with ${depth} channel${depth > 1 ? 's' : ''}`,
  );
  if (!isFloat(dtype)) return fromNumbers(dtype, fitted, numbersOf(arranged));
  if (!range)
    process.stderr.write('millrace: pixels go from 0 to 1; --pixel-range sets another range, such as 0,255\n');
  const [black, white] = range ?? [0, 1];
  return fromNumbers(
    dtype,
    fitted,
    Float64Array.from(numbersOf(arranged), (level) => black + ((white - black) * level) / 255),
  );
}

function samplesOf(bytes: Uint8Array, spec: TensorSpec): Tensor {
  if (!canHold(spec.dtype, -32768, 32767)) throw invalidArgument(`the samples of a WAV file cannot be ${spec.dtype}`);
  const { samples, channels } = decodeWav(bytes);
  const length = samples.length / channels;
  const mono = channels === 1 ? [[1, length], [length]] : [];
  const shape = fit(
    spec,
    [...mono, [length, channels], [1, length, channels]],
    `the sound has ${length} samples in ${channels} channel${channels > 1 ? 's' : ''}`,
  );
  return fromNumbers(spec.dtype, shape, isFloat(spec.dtype) ? samples : samples.map((sample) => sample * 32768));
}

function tensorOf(bytes: Uint8Array, spec: TensorSpec, options: InputFileOptions): Tensor {
  if (isNpy(bytes)) return inputOf(decodeNpy(bytes), spec.dtype) as Tensor;
  if (spec.dtype === 'string') return fromStrings(spec.shape?.map(() => 1) ?? [], [bytes]);
  if (imageFormatOf(bytes)) return pixelsOf(bytes, spec, options.pixelRange);
  if (hasMagic(bytes, 'WAVE', 8)) return samplesOf(bytes, spec);
  throw invalidArgument(`a ${spec.dtype} input needs an .npy, JPEG, PNG, GIF, BMP or WAV file`);
}

/** The inputs that `--input` gives, by name. */
export function readInputFiles({ inputs }: Signature, options: InputFileOptions): Map<string, Tensor> {
  const names = Object.keys(inputs);
  const tensors = new Map<string, Tensor>();
  for (const [given, path] of assignmentsOf('--input', options.input)) {
    const name = given === UNNAMED && names.length === 1 ? names[0] : given;
    if (!(name in inputs))
      throw invalidArgument(`--input takes NAME=FILE, where NAME is one of the inputs: ${names.join(', ') || 'none'}`);
    const bytes = disk.readFile(path);
    // A model that takes text may well be given a web page, or nothing.
    (inputs[name].dtype === 'string' ? refuseLfsPointer : refuseFailedDownload)(bytes, path);
    try {
      tensors.set(name, tensorOf(bytes, inputs[name], options));
    } catch (error) {
      throw locate(error, `${path}, for input '${name}'`);
    }
  }
  return tensors;
}
