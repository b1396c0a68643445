import type { DType } from '../../core/dtype.js';
import { formatShape, isFullyDefined, mergeDims, mergeShapes, range, withRank } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { numberOf, scalar, vector, vectorOf } from '../../core/values.js';
import type { KernelContext } from '../../kernel/context.js';
import type { ShapeInput, ShapeOutput, Value } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import { resourceInput, stepHandle } from './handles.js';
import { commonRowShape, commonShape, joinRows, joinShapes, splitRows, unstackRows, withoutFirst } from './rows.js';
import { TensorArray } from './tensor-array.js';

/** The value that orders an array's ops. It carries no information. */
const FLOW = scalar('float32', 0);
const ARRAY_AND_VALUE = "the shapes of the array's elements and the value";

function arrayInput(context: KernelContext<unknown>, dtype?: DType): TensorArray {
  const array = resourceInput<TensorArray>(context, 'tensor array');
  if (dtype && dtype !== array.dtype) throw array.refuse(`holds ${array.dtype}, not ${dtype}`);
  return array;
}

/** The third version adds the flow. */
function arrayOutputs(context: KernelContext<unknown>, array: TensorArray, flow: Tensor): Value[] {
  const handle = stepHandle(context, 'tensor array', context.op.nodeName, array);
  return context.op.outputs.length === 1 ? [handle] : [handle, flow];
}

function arrayShapes(outputTypes: readonly DType[], handleData: ShapeInput['handleData']): ShapeOutput[] {
  return outputTypes.length === 1 ? [[2]] : [{ shape: [2], handleData }, []];
}

/** What is known of the elements, after checking the handle and the inputs that must be scalars. */
function heldShape(handle: ShapeInput, ...scalars: ShapeInput[]): PartialShape {
  mergeShapes(handle.shape, [2], "the shapes of the input and a tensor array's handle");
  for (const input of scalars) withRank(input.shape, 0, 'an index or a flow');
  return handle.handleData?.[0]?.shape ?? null;
}

function shapeWithoutElements(shape: PartialShape): Shape {
  if (isFullyDefined(shape)) return shape;
  throw unimplemented(`there are no elements, and their shape is not fully known: ${formatShape(shape)}`);
}

implementOp(['TensorArrayV2', 'TensorArrayV3'], {
  shape({ inputs: [size], attrs, outputTypes }) {
    withRank(size.shape, 0, 'size');
    const { dtype, element_shape: shape } = attrs;
    const holds = isFullyDefined(shape) || ('identical_element_shapes' in attrs && attrs.identical_element_shapes);
    return arrayShapes(outputTypes, holds ? [{ dtype, shape }] : null);
  },
  kernel(context, [size]) {
    const { attrs } = context;
    const array = new TensorArray({
      name: attrs.tensor_array_name || context.op.nodeName,
      dtype: attrs.dtype,
      size: numberOf(size, 'size'),
      elementShape: attrs.element_shape,
      identicalShapes: 'identical_element_shapes' in attrs && attrs.identical_element_shapes,
      growable: attrs.dynamic_size,
      clearAfterRead: attrs.clear_after_read,
      isGradient: false,
    });
    return arrayOutputs(context, array, FLOW);
  },
});

implementOp(['TensorArrayGradV2', 'TensorArrayGradV3', 'TensorArrayGradWithShape'], {
  shape({ inputs: [handle, , prefix], outputTypes }) {
    const shape = joinShapes(prefix ? prefix.valueAsShape : [], heldShape(handle));
    return arrayShapes(outputTypes, handle.handleData?.map(({ dtype }) => ({ dtype, shape })) ?? null);
  },
  kernel(context, [, flow, prefix]) {
    const shape = prefix ? vectorOf(prefix, 'shape_to_prepend') : [];
    return arrayOutputs(context, arrayInput(context).gradient(context.attrs.source, shape), flow);
  },
});

implementOp(['TensorArrayWriteV2', 'TensorArrayWriteV3'], {
  shape({ inputs: [handle, index, value, flow] }) {
    mergeShapes(heldShape(handle, index, flow), value.shape, ARRAY_AND_VALUE);
    return [[]];
  },
  kernel(context, [, index, value, flow]) {
    arrayInput(context, value.dtype).write(numberOf(index, 'index'), value);
    return [flow];
  },
});

implementOp(['TensorArrayReadV2', 'TensorArrayReadV3'], {
  shape: ({ inputs: [handle, index, flow] }) => [heldShape(handle, index, flow)],
  kernel: (context, [, index]) => [arrayInput(context, context.attrs.dtype).read(numberOf(index, 'index'))],
});

implementOp(['TensorArrayGatherV2', 'TensorArrayGatherV3'], {
  shape: ({ inputs: [handle, indices, flow], attrs }) => [
    joinShapes(withRank(indices.shape, 1, 'indices'), heldShape(handle, flow) ?? attrs.element_shape),
  ],
  kernel(context, [, indices]) {
    const { dtype, element_shape } = context.attrs;
    const array = arrayInput(context, dtype);
    array.elementShape = mergeShapes(array.elementShape, element_shape, "the array's element shape and element_shape");
    const items = vectorOf(indices, 'indices').map((index) => array.read(index));
    const shape = items.length ? commonShape(element_shape, items) : shapeWithoutElements(element_shape);
    return [joinRows(dtype, shape, items)];
  },
});

implementOp(['TensorArrayScatterV2', 'TensorArrayScatterV3'], {
  shape({ inputs: [handle, indices, value, flow] }) {
    mergeShapes(heldShape(handle, flow), withoutFirst(value.shape, 'value'), ARRAY_AND_VALUE);
    mergeDims(withRank(indices.shape, 1, 'indices')[0], value.shape?.[0] ?? -1, 'the numbers of indices and rows');
    return [[]];
  },
  kernel(context, [, indices, value, flow]) {
    const array = arrayInput(context, value.dtype);
    const [positions, rows] = [vectorOf(indices, 'indices'), unstackRows(value)];
    mergeDims(positions.length, rows.length, 'the numbers of indices and rows');
    rows.forEach((row, i) => array.write(positions[i], row));
    return [flow];
  },
});

implementOp(['TensorArrayConcatV2', 'TensorArrayConcatV3'], {
  shape({ inputs: [handle, flow] }) {
    heldShape(handle, flow);
    return [null, [-1]];
  },
  kernel(context) {
    const { dtype, element_shape_except0: declared } = context.attrs;
    const array = arrayInput(context, dtype);
    const items = range(array.concatSize).map((index) => array.read(index));
    const rowShape = items.length ? commonRowShape(declared, items) : shapeWithoutElements(declared);
    const lengths = items.map((item) => item.shape[0]);
    return [joinRows(dtype, rowShape, items, lengths), vector('int64', lengths)];
  },
});

implementOp(['TensorArraySplitV2', 'TensorArraySplitV3'], {
  shape({ inputs: [handle, , lengths, flow] }) {
    heldShape(handle, flow);
    withRank(lengths.shape, 1, 'lengths');
    return [[]];
  },
  kernel(context, [, value, lengths, flow]) {
    const array = arrayInput(context, value.dtype);
    const pieces = splitRows(value, lengths);
    if (array.growable ? array.size > pieces.length : array.size !== pieces.length) {
      throw array.refuse(`has size ${array.size}, but there are ${pieces.length} lengths`);
    }
    array.splitSize ??= pieces.length;
    pieces.forEach((piece, index) => array.write(index, piece));
    return [flow];
  },
});

implementOp(['TensorArraySizeV2', 'TensorArraySizeV3'], {
  shape({ inputs: [handle] }) {
    heldShape(handle);
    return [[]];
  },
  kernel: (context) => [scalar('int32', arrayInput(context).size)],
});

implementOp(['TensorArrayCloseV2', 'TensorArrayCloseV3'], {
  shape({ inputs: [handle] }) {
    heldShape(handle);
    return [];
  },
  kernel(context) {
    arrayInput(context).close();
    return [];
  },
});
