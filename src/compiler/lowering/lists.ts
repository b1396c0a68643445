// Tensor lists, which exist only in the compiler: those of a loop over time, and those that its gradient keeps.
import type { DType } from '../../core/dtype.js';
import { isCompatible, isFullyDefined, mergeShapes, range, type PartialShape } from '../../core/shape.js';
import { scalar, vector } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { commonShape } from '../../ops/state/rows.js';
import { elementShapeOf } from '../../ops/state/tensor-list.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, indexed } from '../primitives/view.js';
import { fitsInLanes } from '../program/lanes.js';
import { defineLowering, passing, type LoweringContext } from './lowering.js';
import { Pending, PendingList, type Operand } from './operand.js';

/** A longer list belongs to a loop that is too long to unroll. */
const MAX_LIST_LENGTH = 4096;

/** Lists lose track of the bounds of int64 elements. */
const listOptions = {
  accepts: ({ attrs: { element_dtype: dtype = 'float32' } }: BoundOp) =>
    dtype !== 'int64' && fitsInLanes(dtype as DType),
  isFree: true,
};

function listOf(operand: Operand, dtype?: DType): PendingList {
  if (!(operand instanceof PendingList)) throw new Refusal('the list comes from outside');
  if (dtype && dtype !== operand.elementType) throw new Refusal('the list holds another dtype');
  return operand;
}

function listFor(operand: Operand, item: Operand): PendingList {
  const list = listOf(operand, item.dtype);
  if (!isCompatible(list.elementShape, item.shape)) throw new Refusal('the list holds another shape');
  return list;
}

function checkedLength(length: number): number {
  if (!(length >= 0 && length <= MAX_LIST_LENGTH)) throw new Refusal(`the list has ${length} elements`);
  return length;
}

function positionIn({ items }: PendingList, index: Operand, { ints }: LoweringContext<unknown>): number {
  const [position] = ints(index);
  if (index.shape.length || position < 0 || position >= items.length) throw new Refusal('the index is out of range');
  return position;
}

const askedShape = ({ known }: LoweringContext<unknown>, list: PendingList, shape: Operand): PartialShape =>
  mergeShapes(list.elementShape, elementShapeOf(known(shape)));

/** The zeros that stand for an element which is not set. Where the shape is not whole, the others give the rest. */
function unsetItem(
  { graph }: LoweringContext<unknown>,
  { elementType, items }: PendingList,
  asked: PartialShape,
): View {
  const shape = isFullyDefined(asked) ? asked : commonShape(asked, items);
  return broadcastTo(graph.constant(scalar(elementType, 0)), shape);
}

export const rowsOf = (dtype: DType, of: View, bound?: number): Pending[] =>
  range(of.shape[0]).map((index) => new Pending(dtype, indexed(of, 0, index), bound, { of, index }));

defineLowering('TensorListReserve', {
  ...listOptions,
  lower({ attrs, known, ints }, [shape, length]) {
    if (length.shape.length) throw new Refusal('the length is not a scalar');
    const items = new Array<undefined>(checkedLength(ints(length)[0])).fill(undefined);
    return [new PendingList(attrs.element_dtype, elementShapeOf(known(shape)), items)];
  },
});

defineLowering('TensorListFromTensor', {
  ...listOptions,
  lower({ known, view }, [tensor, shape]) {
    checkedLength(tensor.shape[0]);
    return [new PendingList(tensor.dtype, elementShapeOf(known(shape)), rowsOf(tensor.dtype, view(tensor)))];
  },
});

defineLowering('TensorListLength', {
  ...listOptions,
  lower: (_, [list]) => [scalar('int32', listOf(list).items.length)],
});

defineLowering('TensorListElementShape', {
  ...listOptions,
  lower({ attrs }, [list]) {
    const { elementShape } = listOf(list);
    return [elementShape ? vector(attrs.shape_type, elementShape) : scalar(attrs.shape_type, -1)];
  },
});

defineLowering('TensorListGetItem', {
  ...listOptions,
  lower(context, [handle, index, shape]) {
    const list = listOf(handle, context.attrs.element_dtype);
    return [list.items[positionIn(list, index, context)] ?? unsetItem(context, list, askedShape(context, list, shape))];
  },
});

defineLowering('TensorListSetItem', {
  ...listOptions,
  lower(context, [handle, index, item]) {
    const list = listFor(handle, item);
    return [list.holding(list.items.with(positionIn(list, index, context), item))];
  },
});

defineLowering('TensorListStack', {
  accepts: listOptions.accepts,
  lower(context, [handle, shape]) {
    const { attrs, graph, view } = context;
    const list = listOf(handle, attrs.element_dtype);
    if (attrs.num_elements !== -1 && attrs.num_elements !== list.items.length) throw new Refusal('the length differs');
    if (!list.items.length) throw new Refusal('the list is empty');
    const itemShape = commonShape(askedShape(context, list, shape), list.items);
    return [
      graph.stack(
        list.items.map((item) => (item ? view(item) : broadcastTo(graph.int(0), itemShape))),
        0,
      ),
    ];
  },
});

defineLowering('EmptyTensorList', {
  ...passing,
  lower({ attrs, known, ints }, [shape, limit]) {
    if (limit.shape.length) throw new Refusal('the limit is not a scalar');
    return [new PendingList(attrs.element_dtype, elementShapeOf(known(shape)), [], ints(limit)[0])];
  },
});

defineLowering('TensorListPushBack', {
  ...passing,
  lower(_, [handle, item]) {
    const list = listFor(handle, item);
    const length = checkedLength(list.items.length + 1);
    if (list.maxLength !== -1 && length > list.maxLength) throw new Refusal('the list is full');
    return [list.holding([...list.items, item])];
  },
});

defineLowering('TensorListPopBack', {
  ...passing,
  lower({ attrs }, [handle]) {
    const list = listOf(handle, attrs.element_dtype);
    const last = list.items.at(-1);
    if (!last) throw new Refusal('the list is empty, or its last element is not set');
    return [list.holding(list.items.slice(0, -1)), last];
  },
});

const takesLists = { accepts: ({ attrs }: BoundOp) => attrs.T === 'variant', isFree: true };

defineLowering('ZerosLike', {
  ...takesLists,
  lower({ apply }, [handle]) {
    const { elementType, elementShape, items } = listOf(handle);
    const zeros = items.map((item) => item && apply('ZerosLike', [item]));
    return [new PendingList(elementType, elementShape, zeros)];
  },
});

defineLowering('AddN', {
  ...takesLists,
  lower({ apply }, handles) {
    const plus = (a: PendingList, b: PendingList): PendingList => {
      if (a.items.length !== listOf(b, a.elementType).items.length) throw new Refusal('the lengths differ');
      const sums = a.items.map((item, i) => {
        const other = b.items[i];
        return item && other ? apply('AddN', [item, other]) : (item ?? other);
      });
      return new PendingList(a.elementType, mergeShapes(a.elementShape, b.elementShape), sums);
    };
    return [handles.map((handle) => listOf(handle)).reduce(plus)];
  },
});
