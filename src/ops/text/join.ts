import { allocateArray } from '../../core/meter.js';
import { transposed } from '../../core/movement.js';
import {
  formatShape,
  isCompatible,
  mergeShapes,
  range,
  sizeOf,
  withRank,
  type PartialShape,
} from '../../core/shape.js';
import { invalidArgument, outOfRange } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { encodeText } from '../../core/text.js';
import { listOf, numbersOf, stringsOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { knownSingle, type Operand } from '../array/operands.js';
import { StringsBuilder } from './strings-builder.js';

/** Scalars go with any shape. An input of unknown rank may be one. */
function joinedShape(inputs: readonly Operand[]): PartialShape {
  const shapes = inputs.map(({ shape }) => shape).filter((shape) => shape?.length !== 0);
  return shapes.length ? shapes.reduce((a, b) => mergeShapes(a, b, 'the shapes of the inputs')) : [];
}

implementOp('StringJoin', {
  shape: ({ inputs }) => [joinedShape(inputs)],
  kernel({ attrs }, inputs) {
    const shape = joinedShape(inputs)!;
    const [output, separator, parts] = [new StringsBuilder(shape), encodeText(attrs.separator), inputs.map(stringsOf)];
    for (let i = 0, size = sizeOf(shape); i < size; i++) {
      for (let part = 0; part < parts.length; part++) {
        if (part) output.append(separator);
        output.append(parts[part][inputs[part].shape.length ? i : 0]);
      }
      output.end();
    }
    return [output.finish()];
  },
});

function reducedAxes(indices: Tensor, rank: number): number[] {
  return listOf(indices).map((axis) => {
    if (axis < -rank || axis >= rank) throw outOfRange(`axis ${axis} is not in [${-rank}, ${rank})`);
    return axis < 0 ? axis + rank : axis;
  });
}

const reducedShape = (shape: readonly number[], axes: readonly number[], keepDims: boolean): number[] =>
  shape.flatMap((size, axis) => (!axes.includes(axis) ? [size] : keepDims ? [1] : []));

implementOp('ReduceJoin', {
  shape({ inputs: [{ shape }, { value }], attrs }) {
    if (!shape || !value) return [shape && attrs.keep_dims ? shape.map(() => -1) : null];
    return [reducedShape(shape, reducedAxes(value, shape.length), attrs.keep_dims)];
  },
  kernel({ attrs }, [input, indices]) {
    const { shape } = input;
    const axes = reducedAxes(indices, shape.length);
    if (new Set(axes).size < axes.length) throw invalidArgument(`the axes [${axes.join(', ')}] repeat a dimension`);
    const outputShape = reducedShape(shape, axes, attrs.keep_dims);
    const [output, separator] = [new StringsBuilder(outputShape), encodeText(attrs.separator)];
    // The first axis is joined first, so it varies fastest.
    const order = [...range(shape.length).filter((axis) => !axes.includes(axis)), ...axes.toReversed()];
    const strings = stringsOf(transposed(input, order));
    const count = sizeOf(axes.map((axis) => shape[axis]));
    for (let start = 0; start < strings.length; start += count) {
      for (let i = 0; i < count; i++) {
        if (i) output.append(separator);
        output.append(strings[start + i]);
      }
      output.end();
    }
    return [output.finish()];
  },
});

function segmentedShape([{ shape }, ids, segmentCount]: readonly Operand[]): PartialShape {
  if (segmentCount.shape?.some((size) => size > 1)) withRank(segmentCount.shape, 0, 'num_segments');
  const count = knownSingle(segmentCount, 'num_segments');
  if (count !== undefined && count < 0) throw invalidArgument(`num_segments must not be negative, but is ${count}`);
  if (!shape || !ids.shape) return null;
  if (!isCompatible(shape.slice(0, ids.shape.length), ids.shape)) {
    throw invalidArgument(`shape ${formatShape(shape)} does not start with that of the ids, ${formatShape(ids.shape)}`);
  }
  return [count ?? -1, ...shape.slice(ids.shape.length)];
}

implementOp('UnsortedSegmentJoin', {
  shape: ({ inputs }) => [segmentedShape(inputs)],
  kernel({ attrs }, inputs) {
    const shape = segmentedShape(inputs)!;
    const [output, separator] = [new StringsBuilder(shape), encodeText(attrs.separator)];
    const [strings, ids, width] = [stringsOf(inputs[0]), numbersOf(inputs[1]), sizeOf(shape, 1)];
    // The rows of each segment form a linked list.
    const first = Tensor.allocate('int32', [width && shape[0]]).elements.fill(-1);
    const next = allocateArray(Int32Array, ids.length);
    for (let row = ids.length - 1; row >= 0; row--) {
      const id = ids[row];
      if (id < 0 || id >= shape[0]) throw invalidArgument(`segment id ${id} is not in [0, ${shape[0]})`);
      if (!width) continue;
      next[row] = first[id];
      first[id] = row;
    }
    for (const head of first) {
      for (let column = 0; column < width; column++) {
        // Leading empty strings get no separator.
        for (let row = head, hasText = false; row >= 0; row = next[row]) {
          const text = strings[row * width + column];
          if (hasText) output.append(separator);
          output.append(text);
          hasText ||= text.length > 0;
        }
        output.end();
      }
    }
    return [output.finish()];
  },
});
