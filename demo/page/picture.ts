// Pictures as a model takes them.
import type { TensorSpec } from 'millrace';
import type { InputValue } from '../jobs.js';

export const RANGES = [
  [0, 1],
  [0, 255],
  [-1, 1],
] as const;
/** For a model that takes any size. */
const MAX_SIDE = 512;

/** Whether the shape ends in height, width and channels. */
export const takesPixels = ({ dtype, shape }: TensorSpec): boolean =>
  /float|int/.test(dtype) && [3, 4].includes(shape?.length ?? 0) && [1, 3, 4].includes(shape!.at(-1)!);

/** Stretches the picture to the input's size, over black. */
export function drawPicture(canvas: HTMLCanvasElement, picture: ImageBitmap, spec: TensorSpec): void {
  const [height, width] = takesPixels(spec) ? spec.shape!.slice(-3) : [-1, -1];
  const scale = Math.min(1, MAX_SIDE / Math.max(picture.width, picture.height));
  canvas.width = width > 0 ? width : Math.ceil(picture.width * scale);
  canvas.height = height > 0 ? height : Math.ceil(picture.height * scale);
  const context = canvas.getContext('2d')!;
  context.imageSmoothingQuality = 'high';
  if (spec.shape?.at(-1) !== 4) context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(picture, 0, 0, canvas.width, canvas.height);
}

export function pixelsOf(canvas: HTMLCanvasElement, { shape }: TensorSpec, [low, high]: readonly number[]): InputValue {
  const { data, width, height } = canvas.getContext('2d')!.getImageData(0, 0, canvas.width, canvas.height);
  const channels = shape!.at(-1)!;
  const batch = shape!.slice(0, -3).map((size) => Math.max(size, 1));
  const pixels = Float32Array.from({ length: (batch[0] ?? 1) * height * width * channels }, (_, index) => {
    const at = 4 * (Math.floor(index / channels) % (height * width));
    const grey = Math.round(0.299 * data[at] + 0.587 * data[at + 1] + 0.114 * data[at + 2]);
    return low + ((high - low) * (channels === 1 ? grey : data[at + (index % channels)])) / 255;
  });
  return { pixels, shape: [...batch, height, width, channels] };
}
