// The ops that make a tensor list, or a changed copy of one.
import { formatShape, mergeDims, mergeShapes, withRank, withRankAtLeast } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { listOf, numberOf, opaquesOf, vectorOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { joinShapes, splitRows, unstackRows, withoutFirst } from './rows.js';
import { asList, elementShapeOf, heldElementShape, knownElementShape, listOutput } from './tensor-list.js';
import { TensorList, tensorListOf } from './tensor-list.js';

const ROWS_AND_ELEMENTS = "the shapes of the tensor's rows and the list's elements";

implementOp('EmptyTensorList', {
  shape: ({ inputs: [shape], attrs }) => [listOutput(attrs.element_dtype, knownElementShape(shape))],
  kernel: ({ attrs }, [shape, limit]) => [
    TensorList.of(attrs.element_dtype, elementShapeOf(shape), [], numberOf(limit, 'max_num_elements')).toTensor(),
  ],
});

implementOp('TensorListReserve', {
  shape: ({ inputs: [shape], attrs }) => [listOutput(attrs.element_dtype, knownElementShape(shape))],
  kernel: ({ attrs }, [shape, length]) => [
    TensorList.of(attrs.element_dtype, elementShapeOf(shape)).resized(numberOf(length, 'num_elements')).toTensor(),
  ],
});

implementOp('TensorListFromTensor', {
  shape({ inputs: [tensor, shape] }) {
    mergeShapes(withoutFirst(tensor.shape, 'the tensor'), knownElementShape(shape), ROWS_AND_ELEMENTS);
    return [listOutput(tensor.dtype, knownElementShape(shape))];
  },
  kernel(_, [tensor, shape]) {
    mergeShapes(withoutFirst(tensor.shape, 'the tensor'), elementShapeOf(shape), ROWS_AND_ELEMENTS);
    return [TensorList.of(tensor.dtype, elementShapeOf(shape), unstackRows(tensor)).toTensor()];
  },
});

implementOp('TensorListSplit', {
  shape({ inputs: [tensor, shape, lengths] }) {
    withRank(lengths.shape, 1, 'lengths');
    const pieceShape = joinShapes([-1], withoutFirst(tensor.shape, 'the tensor'));
    mergeShapes(pieceShape, knownElementShape(shape), ROWS_AND_ELEMENTS);
    return [listOutput(tensor.dtype, knownElementShape(shape))];
  },
  kernel(_, [tensor, shape, lengths]) {
    const elementShape = elementShapeOf(shape);
    mergeShapes(withoutFirst(elementShape, 'an element'), withoutFirst(tensor.shape, 'the tensor'), ROWS_AND_ELEMENTS);
    return [TensorList.of(tensor.dtype, elementShape, splitRows(tensor, lengths)).toTensor()];
  },
});

function scattered(list: TensorList, tensor: Tensor, indices: readonly number[]): Tensor {
  mergeShapes(withoutFirst(tensor.shape, 'the tensor'), list.elementShape, ROWS_AND_ELEMENTS);
  mergeDims(tensor.shape[0], indices.length, 'the numbers of rows and indices');
  return unstackRows(tensor)
    .reduce((result, row, i) => result.with(indices[i], row), list)
    .toTensor();
}

implementOp(['TensorListScatter', 'TensorListScatterV2'], {
  shape: ({ inputs: [tensor, , shape] }) => [listOutput(tensor.dtype, knownElementShape(shape))],
  kernel(_, [tensor, indices, shape, count]) {
    const length = count ? numberOf(count, 'num_elements') : -1;
    const list = TensorList.of(tensor.dtype, elementShapeOf(shape)).resized(length === -1 ? 0 : length);
    if (length !== -1) for (const index of listOf(indices)) list.checkIndex(index);
    return [scattered(list, tensor, listOf(indices))];
  },
});

implementOp('TensorListScatterIntoExistingList', {
  shape({ inputs: [list, tensor, indices] }) {
    withRankAtLeast(tensor.shape, 1, 'the tensor');
    withRank(indices.shape, 1, 'indices');
    return [listOutput(tensor.dtype, heldElementShape(list, tensor.dtype))];
  },
  kernel: (_, [list, tensor, indices]) => [
    scattered(tensorListOf(list, tensor.dtype), tensor, vectorOf(indices, 'indices')),
  ],
});

implementOp('TensorListSetItem', {
  shape({ inputs: [list, , item] }) {
    mergeShapes(heldElementShape(list), item.shape, "the shapes of the list's elements and the item");
    return [listOutput(list.handleData?.[0]?.dtype ?? item.dtype, heldElementShape(list))];
  },
  kernel({ attrs }, [handle, position, item]) {
    const list = tensorListOf(handle, item.dtype);
    const index = numberOf(position, 'index');
    return [list.with(attrs.resize_if_index_out_of_bounds ? index : list.checkIndex(index), item).toTensor()];
  },
});

implementOp('TensorListPushBack', {
  shape: ({ inputs: [list, item] }) => [listOutput(item.dtype, heldElementShape(list, item.dtype))],
  kernel(_, [handle, item]) {
    const list = tensorListOf(handle, item.dtype);
    if (list.maxLength !== -1 && list.length >= list.maxLength) {
      throw invalidArgument(`the list is full: max_num_elements is ${list.maxLength}`);
    }
    return [list.with(list.length, item).toTensor()];
  },
});

implementOp('TensorListPushBackBatch', {
  shape({ inputs: [lists, tensor] }) {
    const rows = withRankAtLeast(tensor.shape, 1, 'the tensor')?.[0] ?? -1;
    const count = mergeDims(withRank(lists.shape, 1, 'the lists')[0], rows, 'the numbers of lists and rows');
    return [listOutput(tensor.dtype, heldElementShape(lists, tensor.dtype), [count])];
  },
  kernel(_, [lists, tensor]) {
    const rows = unstackRows(tensor);
    mergeDims(withRank(lists.shape, 1, 'the lists')[0], rows.length, 'the numbers of lists and rows');
    const longer = opaquesOf(lists).map((payload, i) => {
      const list = asList(payload, tensor.dtype);
      return list.with(list.length, rows[i]);
    });
    return [Tensor.wrap('variant', lists.shape, longer)];
  },
});

implementOp('TensorListResize', {
  shape({ inputs: [list, size] }) {
    withRank(size.shape, 0, 'size');
    return [{ shape: [], handleData: list.handleData }];
  },
  kernel: (_, [list, size]) => [tensorListOf(list).resized(numberOf(size, 'size')).toTensor()],
});

implementOp('TensorListConcatLists', {
  shape({ inputs: [a, b], attrs: { element_dtype } }) {
    const held = mergeShapes(heldElementShape(a, element_dtype), heldElementShape(b, element_dtype), 'element shapes');
    return [listOutput(element_dtype, held, mergeShapes(a.shape, b.shape))];
  },
  kernel({ attrs: { element_dtype } }, [a, b]) {
    mergeShapes(a.shape, b.shape);
    const joined = opaquesOf(a).map((payload, i) => {
      const [first, second] = [asList(payload, element_dtype), asList(opaquesOf(b)[i], element_dtype)];
      if (formatShape(first.elementShape) !== formatShape(second.elementShape)) {
        throw invalidArgument(`the element shapes of ${first.describe()} and ${second.describe()} differ`);
      }
      const items = [...first.items.toArray(), ...second.items.toArray()];
      return TensorList.of(element_dtype, first.elementShape, items, first.maxLength);
    });
    return [Tensor.wrap('variant', a.shape, joined)];
  },
});
