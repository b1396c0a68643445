// The ops that take tensors out of a tensor list.
import type { DType } from '../../core/dtype.js';
import { isFullyDefined, mergeDims, mergeShapes, multiplyDims, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { listOf, numberOf, scalar, vector } from '../../core/values.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import { scalarShapes } from '../../kernel/shapes.js';
import { commonRowShape, commonShape, joinRows, joinShapes, withoutFirst, type Item } from './rows.js';
import { elementShapeOf, heldElementShape, knownElementShape, tensorListOf, type TensorList } from './tensor-list.js';

const LIST_AND_OP = "the list's element shape and element_shape";

const askedShape = (list: TensorList, shape: Tensor): PartialShape =>
  mergeShapes(list.elementShape, elementShapeOf(shape), LIST_AND_OP);

const inferAskedShape = (list: ShapeInput, shape: ShapeInput, dtype: DType): PartialShape =>
  mergeShapes(heldElementShape(list, dtype), knownElementShape(shape), LIST_AND_OP);

const stacked = (list: TensorList, shape: Tensor, items: readonly Item[]): Tensor =>
  joinRows(list.dtype, commonShape(askedShape(list, shape), items), items);

implementOp('TensorListLength', {
  shape: scalarShapes,
  kernel: (_, [list]) => [scalar('int32', tensorListOf(list).length)],
});

implementOp('TensorListElementShape', {
  shape({ inputs: [list] }) {
    const shape = heldElementShape(list);
    return [shape && [shape.length]];
  },
  kernel({ attrs }, [list]) {
    const { elementShape } = tensorListOf(list);
    return [elementShape ? vector(attrs.shape_type, elementShape) : scalar(attrs.shape_type, -1)];
  },
});

implementOp('TensorListGetItem', {
  shape: ({ inputs: [list, , shape], attrs }) => [inferAskedShape(list, shape, attrs.element_dtype)],
  kernel({ attrs }, [handle, index, shape]) {
    const list = tensorListOf(handle, attrs.element_dtype);
    const item = list.items.get(list.checkIndex(numberOf(index, 'index')));
    if (item) return [item];
    const asked = askedShape(list, shape);
    return [Tensor.allocate(list.dtype, isFullyDefined(asked) ? asked : commonShape(asked, list.items.toArray()))];
  },
});

implementOp('TensorListPopBack', {
  shape: ({ inputs: [list], attrs }) => [
    { shape: [], handleData: list.handleData },
    heldElementShape(list, attrs.element_dtype),
  ],
  kernel({ attrs }, [handle, shape]) {
    const list = tensorListOf(handle, attrs.element_dtype);
    if (!list.length) throw invalidArgument('cannot pop from an empty list');
    const last = list.items.get(list.length - 1);
    return [
      list.resized(list.length - 1).toTensor(),
      last ?? Tensor.allocate(list.dtype, commonShape(askedShape(list, shape), [])),
    ];
  },
});

implementOp('TensorListStack', {
  shape: ({ inputs: [list, shape], attrs }) => [
    joinShapes([Math.max(attrs.num_elements, -1)], inferAskedShape(list, shape, attrs.element_dtype)),
  ],
  kernel({ attrs }, [handle, shape]) {
    const list = tensorListOf(handle, attrs.element_dtype);
    if (attrs.num_elements !== -1 && attrs.num_elements !== list.length) {
      throw invalidArgument(`num_elements is ${attrs.num_elements}, but the list has ${list.length}`);
    }
    return [stacked(list, shape, list.items.toArray())];
  },
});

implementOp('TensorListGather', {
  shape: ({ inputs: [list, indices, shape], attrs }) => [
    joinShapes([multiplyDims(indices.shape)], inferAskedShape(list, shape, attrs.element_dtype)),
  ],
  kernel({ attrs }, [handle, indices, shape]) {
    const list = tensorListOf(handle, attrs.element_dtype);
    const items = listOf(indices).map((index) => list.items.get(list.checkIndex(index)));
    return [stacked(list, shape, items)];
  },
});

const concatShapes = (elementShape: PartialShape): PartialShape[] => [
  joinShapes([-1], withoutFirst(elementShape, 'an element')),
  [-1],
];

/** An element that is not set has `leadingDims` rows, or else as many as all the others. */
function concatenated(list: TensorList, elementShape: PartialShape, leadingDims: readonly number[]): Tensor[] {
  const items = list.items.toArray();
  const rowShape = commonRowShape(withoutFirst(elementShape, 'an element'), items);
  const declared = elementShape?.[0] ?? -1;
  const found = new Set(
    items.flatMap((item) => (item ? mergeDims(declared, item.shape[0], 'the rows of elements') : [])),
  );
  const usual = found.size === 1 ? [...found][0] : declared;
  const lengths = items.map((item, i) => {
    const length = item?.shape[0] ?? leadingDims[i] ?? usual;
    if (length < 0) throw invalidArgument(`element ${i} is not set, and its number of rows is not known`);
    return length;
  });
  return [joinRows(list.dtype, rowShape, items, lengths), vector('int64', lengths)];
}

implementOp('TensorListConcat', {
  shape: ({ inputs: [list], attrs }) =>
    concatShapes(mergeShapes(heldElementShape(list, attrs.element_dtype), attrs.element_shape, LIST_AND_OP)),
  kernel({ attrs }, [handle]) {
    const list = tensorListOf(handle, attrs.element_dtype);
    const asked = joinShapes([-1], withoutFirst(attrs.element_shape, 'an element'));
    return concatenated(list, mergeShapes(list.elementShape, asked, LIST_AND_OP), []);
  },
});

implementOp('TensorListConcatV2', {
  shape: ({ inputs: [list, shape], attrs }) => concatShapes(inferAskedShape(list, shape, attrs.element_dtype)),
  kernel({ attrs }, [handle, shape, leadingDims]) {
    const list = tensorListOf(handle, attrs.element_dtype);
    return concatenated(list, askedShape(list, shape), listOf(leadingDims));
  },
});
