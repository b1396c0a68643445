import type { FloatArray } from '../../core/dtype.js';
import { sizeOf, withRankAtLeast, type PartialShape } from '../../core/shape.js';
import { failedPrecondition, invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, numberOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape } from '../nn/operands.js';

const toUnitRange = (value: number): number => Math.max(0, Math.min(value, 1));

/** In turns, from 0 to 1. */
function hueOf(red: number, green: number, blue: number): number {
  const max = Math.max(red, green, blue);
  const chroma = max - Math.min(red, green, blue);
  if (!(chroma > 0)) return 0;
  const sixths =
    red === max ? (green - blue) / chroma : green === max ? (blue - red) / chroma + 2 : (red - green) / chroma + 4;
  return sixths < 0 ? sixths / 6 + 1 : sixths / 6;
}

function saturationOf(red: number, green: number, blue: number): number {
  const max = Math.max(red, green, blue);
  return max > 0 ? (max - Math.min(red, green, blue)) / max : 0;
}

/** Writes the color of that hue whose greatest channel is `max`, and whose least is `chroma` below that. */
function storeColor(pixels: FloatArray, at: number, hue: number, max: number, chroma: number): void {
  pixels[at] = max - chroma * toUnitRange(2 - Math.abs(6 * hue - 3));
  pixels[at + 1] = max - chroma * toUnitRange(Math.abs(6 * hue - 2) - 1);
  pixels[at + 2] = max - chroma * toUnitRange(Math.abs(6 * hue - 4) - 1);
}

/** TensorFlow's conversions and adjustments refuse a wrong number of channels with different codes. */
function colorShape(images: ShapeInput, leastRank: number, refuse = invalidArgument): PartialShape {
  const shape = withRankAtLeast(images.shape, leastRank, 'the images');
  const channels = shape?.at(-1) ?? -1;
  if (channels >= 0 && channels !== 3) throw refuse(`the images must have 3 channels, not ${channels}`);
  return shape && shape.with(-1, 3);
}

function mapPixels(
  images: Tensor,
  store: (target: FloatArray, at: number, a: number, b: number, c: number) => void,
): Tensor[] {
  const result = Tensor.allocate(images.dtype, images.shape);
  const [source, target] = [images, result].map(floatsOf);
  for (let at = 0; at < source.length; at += 3) store(target, at, source[at], source[at + 1], source[at + 2]);
  return [result];
}

implementShapeChecked('RGBToHSV', {
  shape: ({ inputs: [images] }) => [colorShape(images, 1, failedPrecondition)],
  kernel: (_, [images]) =>
    mapPixels(images, (target, at, red, green, blue) => {
      target[at] = hueOf(red, green, blue);
      target[at + 1] = saturationOf(red, green, blue);
      target[at + 2] = Math.max(red, green, blue);
    }),
});

implementShapeChecked('HSVToRGB', {
  shape: ({ inputs: [images] }) => [colorShape(images, 1, failedPrecondition)],
  kernel: (_, [images]) =>
    mapPixels(images, (target, at, hue, saturation, value) => storeColor(target, at, hue, value, saturation * value)),
});

implementShapeChecked('AdjustHue', {
  shape({ inputs: [images, delta] }) {
    expectShape(delta, [], 'delta');
    return [colorShape(images, 3)];
  },
  kernel(_, [images, delta]) {
    const turns = numberOf(delta, 'delta');
    return mapPixels(images, (target, at, red, green, blue) => {
      const hue = hueOf(red, green, blue) + turns;
      const max = Math.max(red, green, blue);
      storeColor(target, at, hue - Math.floor(hue), max, max - Math.min(red, green, blue));
    });
  },
});

implementShapeChecked('AdjustSaturation', {
  shape({ inputs: [images, scale] }) {
    expectShape(scale, [], 'scale');
    return [colorShape(images, 3)];
  },
  kernel(_, [images, scale]) {
    const factor = numberOf(scale, 'scale');
    return mapPixels(images, (target, at, red, green, blue) => {
      const max = Math.max(red, green, blue);
      storeColor(target, at, hueOf(red, green, blue), max, max * toUnitRange(saturationOf(red, green, blue) * factor));
    });
  },
});

implementShapeChecked('AdjustContrastv2', {
  shape({ inputs: [images, factor] }) {
    expectShape(factor, [], 'contrast_factor');
    return [withRankAtLeast(images.shape, 3, 'the images')];
  },
  kernel(_, [images, contrast], [shape]) {
    const factor = numberOf(contrast, 'contrast_factor');
    const result = Tensor.allocate(images.dtype, shape);
    const [source, target] = [images, result].map(floatsOf);
    const channels = shape[shape.length - 1];
    const imageSize = sizeOf(shape, shape.length - 3);
    for (let start = 0; start < source.length; start += imageSize) {
      for (let c = 0; c < channels; c++) {
        let sum = 0;
        for (let i = start + c; i < start + imageSize; i += channels) sum += source[i];
        const mean = sum / (imageSize / channels);
        for (let i = start + c; i < start + imageSize; i += channels) target[i] = mean + (source[i] - mean) * factor;
      }
    }
    return [result];
  },
});

implementGradient('RGBToHSV', ({ inputs: [rgb] }, [dy]) => {
  const { sub, mul, divNoNan } = ops;
  const [dHue, dSaturation, dValue] = ops.split(dy, [1, 1, 1], -1);
  const chosen = (channel: Tensor): Tensor => emit('OneHot', [channel, 3, ops.cast(1, rgb.dtype), 0]);
  const picked = (weights: Tensor): Tensor => ops.sum(mul(weights, rgb), -1, true);
  // Of equal channels, the first counts as the greatest and the last as the least.
  const isMax = chosen(emit('ArgMax', [rgb, -1]));
  const isMin = chosen(sub(2, emit('ArgMin', [emit('ReverseV2', [rgb, ops.ints(-1)]), -1])));
  const [max, min] = [picked(isMax), picked(isMin)];
  const chroma = sub(max, min);
  // The hue grows with the channel after the greatest, and falls with the one before.
  const turn = sub(emit('Roll', [isMax, 1, -1]), emit('Roll', [isMax, -1, -1]));
  const hueSlopes = divNoNan(sub(turn, mul(divNoNan(picked(turn), chroma), sub(isMax, isMin))), mul(chroma, 6));
  const saturationSlopes = divNoNan(sub(mul(isMax, divNoNan(min, max)), isMin), max);
  // As in TensorFlow, what is at zero or below has no slope.
  const ifPositive = (x: Tensor, slopes: Tensor): Tensor => ops.where(ops.greater(x, 0), slopes, 0);
  return [
    emit('AddN', [
      mul(dHue, ifPositive(max, hueSlopes)),
      mul(dSaturation, ifPositive(rgb, saturationSlopes)),
      mul(dValue, isMax),
    ]),
  ];
});

implementGradient('AdjustContrastv2', (call, [dy]) => {
  const [images, factor] = call.inputs;
  const centered = (): Tensor => ops.sub(images, emit('Mean', [images, ops.ints(-3, -2)], { keep_dims: true }));
  return ops.ifWanted(
    call,
    () => emit('AdjustContrastv2', [dy, factor]),
    () => ops.cast(ops.sumAll(ops.mul(dy, centered())), factor.dtype),
  );
});
