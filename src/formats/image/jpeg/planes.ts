// From one component's coefficients to rows of samples at the size of the picture.
import { allocateElements } from '../../../core/elements.js';
import type { Poll } from '../image.js';
import { accurateInverse, fastInverse } from './dct.js';
import { damaged, type Component, type Frame } from './frame.js';

export interface Window {
  readonly top: number;
  readonly left: number;
  readonly height: number;
  readonly width: number;
}

export interface Rendering {
  /** 1, 2, 4 or 8: how many times smaller the picture comes out. */
  readonly ratio: number;
  readonly accurate: boolean;
  /** Subsampled colors are interpolated, not repeated. */
  readonly smooth: boolean;
}

export interface RowSource {
  /** A row of the window, by its place in the picture. It is valid until the next call. */
  readonly read: (y: number) => Uint8Array;
  /** A row depends on the samples below it. */
  readonly looksDown: boolean;
}

/** Each output is three parts of the nearest sample and one of the next. Rounding alternates, to cancel out. */
function interpolateAcross(
  near: Uint8Array,
  far: Uint8Array,
  row: Uint8Array,
  evenBias: number,
  oddBias: number,
): void {
  const last = near.length - 1;
  let here = 3 * near[0] + far[0];
  for (let x = 0, before = here; x <= last; x++) {
    const after = x < last ? 3 * near[x + 1] + far[x + 1] : here;
    row[2 * x] = (3 * here + before + evenBias) >> 4;
    row[2 * x + 1] = (3 * here + after + oddBias) >> 4;
    before = here;
    here = after;
  }
}

/** `window.left` is at the edge of a unit. As in libjpeg, interpolation sees nothing left or right of the window. */
export function rowSourceOf(
  frame: Frame,
  component: Component,
  quantizers: Uint16Array,
  window: Window,
  { ratio, accurate, smooth }: Rendering,
  poll: Poll,
): RowSource {
  // A shrunken picture takes larger blocks from a subsampled component, which saves enlarging them.
  let size = 8 / ratio;
  let [across, down] = [frame.across / component.across, frame.down / component.down];
  for (; size < 8 && across % 2 === 0 && down % 2 === 0; size *= 2) [across, down] = [across / 2, down / 2];
  if (!Number.isInteger(across) || !Number.isInteger(down)) throw damaged('its sampling factors do not divide');

  const height = Math.ceil(frame.height / (ratio * down));
  const width = Math.ceil(window.width / across);
  const firstColumn = window.left / across / size;
  const firstRow = Math.max(0, Math.floor((window.top / down - 1) / size));
  const rows = Math.min(component.rows, Math.ceil(((window.top + window.height) / down + 1) / size)) - firstRow;
  const stride = Math.ceil(width / size) * size;
  const plane = allocateElements('uint8', rows * size * stride);
  const clamped = new Uint8ClampedArray(plane.buffer);
  const transform = size === 8 && !accurate ? fastInverse(quantizers) : accurateInverse(quantizers, size);
  for (let row = 0; row < rows; row++) {
    poll();
    let from = 64 * ((firstRow + row) * component.stride + firstColumn);
    for (let x = 0; x < stride; x += size, from += 64)
      transform(component.coefficients, from, clamped, row * size * stride + x, stride);
  }

  const rowAt = (y: number): Uint8Array => {
    const start = (Math.max(0, Math.min(y, height - 1)) - firstRow * size) * stride;
    return plane.subarray(start, start + width);
  };
  const row = new Uint8Array(width * across);
  const isWide = frame.width > 4 * ratio && width > 1;
  const interpolates = smooth && ratio < 8 && down <= 2 && (across === 1 || (across === 2 && isWide));
  const looksDown = interpolates && down === 2;
  const read = (y: number): Uint8Array => {
    const near = rowAt(Math.floor(y / down));
    if (across === 1 && !looksDown) return near;
    const far = looksDown ? rowAt((y >> 1) + (y & 1 ? 1 : -1)) : near;
    if (!interpolates) for (let x = 0; x < row.length; x++) row[x] = near[(x / across) | 0];
    else if (across === 1) for (let x = 0; x < width; x++) row[x] = (3 * near[x] + far[x] + 1 + (y & 1)) >> 2;
    else if (down === 1) interpolateAcross(near, far, row, 4, 8);
    else interpolateAcross(near, far, row, 8, 7);
    return row;
  };
  return { read, looksDown };
}
