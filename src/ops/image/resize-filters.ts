// The weights of each resampling method along one axis. Positions are rounded to float32 as TensorFlow's are.
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { inside, resizeScale, resizeSources, sourceCoordinate, type ResizeAttrs } from './resize.js';

const { fround } = Math;

export interface Tap {
  readonly index: number;
  readonly weight: number;
}

/** The source positions that one output position sums. */
export type Filter = (position: number) => Tap[];

/** Weights whose sum is smaller than this are not normalized. */
const LEAST_TOTAL = 1000 * 2 ** -126;
/** Bicubic resizing knows this many positions between two pixels. */
const CUBIC_STEPS = 1024;

function tapsBetween(first: number, last: number, tapAt: (index: number) => Tap): Tap[] {
  return Array.from({ length: last - first + 1 }, (_, i) => tapAt(first + i));
}

function normalized(taps: Tap[]): Tap[] {
  const total = taps.reduce((sum, tap) => sum + tap.weight, 0);
  return Math.abs(total) >= LEAST_TOTAL ? taps.map(({ index, weight }) => ({ index, weight: weight / total })) : [];
}

/** Keys's cubic convolution, whose slope at 1 is `a`. */
function keysCubic(a: number, x: number): number {
  if (x >= 2) return 0;
  return x >= 1 ? a * (((x - 5) * x + 8) * x - 4) : ((a + 2) * x - (a + 3)) * x * x + 1;
}

function bilinearFilter(attrs: ResizeAttrs, input: number, output: number): Filter {
  const { lower, upper, weight } = resizeSources('bilinear', attrs, input, output);
  return (i) => [
    { index: lower[i], weight: fround(1 - weight[i]) },
    { index: upper[i], weight: weight[i] },
  ];
}

function roundToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

/** With half-pixel centers, taps beyond the edge are dropped; without, they read the edge. */
function bicubicFilter(attrs: ResizeAttrs, input: number, output: number): Filter {
  const scale = resizeScale(attrs, input, output);
  const slope = attrs.half_pixel_centers ? -0.5 : -0.75;
  return (position) => {
    const source = sourceCoordinate(attrs, position, scale);
    const base = Math.floor(source);
    const center = base + roundToEven(fround(source - base) * CUBIC_STEPS) / CUBIC_STEPS;
    const taps = tapsBetween(base - 1, base + 2, (index) => ({
      index,
      weight: fround(keysCubic(slope, Math.abs(index - center))),
    }));
    if (attrs.half_pixel_centers) return normalized(taps.filter(({ index }) => index >= 0 && index < input));
    return taps.map(({ index, weight }) => ({ index: inside(index, input), weight }));
  };
}

/** Each source pixel counts by how much of it the output pixel covers. */
function areaFilter(attrs: ResizeAttrs, input: number, output: number): Filter {
  const scale = resizeScale(attrs, input, output);
  return (position) => {
    const start = fround(position * scale);
    const end = fround((position + 1) * scale);
    return tapsBetween(Math.floor(start), Math.ceil(end) - 1, (index) => {
      const covered = index < start && index + 1 > end ? scale : Math.min(index + 1, end) - Math.max(index, start);
      return { index: inside(index, input), weight: covered / scale };
    });
  };
}

interface SamplingKernel {
  readonly radius: number;
  weightAt(distance: number): number;
}

const sinc = (x: number): number => Math.sin(Math.PI * x) / (Math.PI * x);

const lanczos = (radius: number): SamplingKernel => ({
  radius,
  weightAt: (x) => (x > radius ? 0 : x <= 1e-3 ? 1 : sinc(x) * sinc(x / radius)),
});

function mitchellCubic(x: number): number {
  if (x >= 2) return 0;
  return x >= 1 ? (((-7 / 18) * x + 2) * x - 10 / 3) * x + 16 / 9 : ((7 / 6) * x - 2) * x * x + 8 / 9;
}

const SAMPLING_KERNELS = new Map<string, SamplingKernel>([
  ['lanczos1', lanczos(1)],
  ['lanczos3', lanczos(3)],
  ['lanczos5', lanczos(5)],
  ['gaussian', { radius: 1.5, weightAt: (x) => (x >= 1.5 ? 0 : Math.exp(-2 * x * x)) }],
  ['box', { radius: 1, weightAt: (x) => (x < 0.5 ? 1 : x === 0.5 ? 0.5 : 0) }],
  ['triangle', { radius: 1, weightAt: (x) => Math.max(0, 1 - x) }],
  ['keyscubic', { radius: 2, weightAt: (x) => keysCubic(-0.5, x) }],
  ['mitchellcubic', { radius: 2, weightAt: mitchellCubic }],
]);

export function samplingKernel(name: string): SamplingKernel {
  const kernel = SAMPLING_KERNELS.get(name.toLowerCase());
  if (!kernel) throw invalidArgument(`kernel_type is '${name}', not one of ${[...SAMPLING_KERNELS.keys()].join(', ')}`);
  return kernel;
}

/** Antialiasing widens the kernel when the image shrinks. A position whose center is outside the image reads nothing. */
function scaledFilter(
  kernel: SamplingKernel,
  antialias: boolean,
  input: number,
  scale: number,
  translation: number,
): Filter {
  if (!(scale > 0)) throw invalidArgument(`the scale must be positive, not ${scale}`);
  const step = fround(1 / scale);
  const origin = fround(-step * translation);
  const width = antialias ? Math.max(step, 1) : 1;
  const reach = fround(kernel.radius * width);
  return (position) => {
    const center = fround(fround((position + 0.5) * step) + origin);
    if (!(center >= 0 && center <= input)) return [];
    const first = inside(Math.ceil(fround(fround(center - reach) - 0.5)), input);
    const last = inside(Math.floor(fround(fround(center + reach) - 0.5)), input);
    const distanceOf = (index: number): number => Math.abs(fround(fround(index + 0.5 - center) * fround(1 / width)));
    return normalized(tapsBetween(first, last, (index) => ({ index, weight: kernel.weightAt(distanceOf(index)) })));
  };
}

/** The filter for the rows (axis 1) or the columns (axis 2), given the sizes before and after the resize. */
export type FilterSource = (axis: number, input: number, output: number) => Filter;

const SIZED_FILTERS = { ResizeArea: areaFilter, ResizeBicubic: bicubicFilter, ResizeBilinear: bilinearFilter };

export const isGradient = ({ type }: BoundOp): boolean => type.endsWith('Grad');

/** Of an op that resizes by filters, or of the one whose gradient it is. `placement` is its scale and translation. */
export function filtersOf({ type, attrs }: BoundOp, placement: readonly Tensor[]): FilterSource {
  const name = type.replace(/Grad$/, '') as keyof typeof SIZED_FILTERS | 'ScaleAndTranslate';
  if (name !== 'ScaleAndTranslate') return (_, input, output) => SIZED_FILTERS[name](attrs, input, output);
  const [kernel, [scale, translation]] = [samplingKernel(attrs.kernel_type as string), placement.map(listOf)];
  return (axis, input) =>
    scaledFilter(kernel, attrs.antialias as boolean, input, scale[axis - 1], translation[axis - 1]);
}
