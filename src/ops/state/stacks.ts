// The stacks in which TensorFlow 1's loops keep values for their gradients.
import type { DType } from '../../core/dtype.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { numberOf } from '../../core/values.js';
import type { KernelContext } from '../../kernel/context.js';
import { implementOp } from '../../kernel/registry.js';
import { unknownShapes } from '../../kernel/shapes.js';
import { resourceInput, stepHandle } from './handles.js';
import { checkItemCount } from './rows.js';

interface Stack {
  readonly name: string;
  readonly dtype: DType;
  /** Negative for no limit. */
  readonly maxSize: number;
  /** Undefined once closed. */
  items: Tensor[] | undefined;
}

function openStack(context: KernelContext<unknown>, dtype: DType): Stack & { items: Tensor[] } {
  const stack = resourceInput<Stack>(context, 'stack');
  if (!stack.items) throw invalidArgument(`stack '${stack.name}' is closed`);
  if (stack.dtype !== dtype) throw invalidArgument(`stack '${stack.name}' holds ${stack.dtype}, not ${dtype}`);
  return stack as Stack & { items: Tensor[] };
}

implementOp(['Stack', 'StackV2'], {
  shape: () => [[2]],
  kernel(context, [limit]) {
    const name = context.attrs.stack_name || context.op.nodeName;
    const maxSize = limit ? numberOf(limit, 'max_size') : -1;
    const stack: Stack = { name, dtype: context.attrs.elem_type, maxSize, items: [] };
    return [stepHandle(context, 'stack', name, stack)];
  },
});

implementOp(['StackPush', 'StackPushV2'], {
  shape: ({ inputs: [, item] }) => [item.shape],
  kernel(context, [, item]) {
    const { name, maxSize, items } = openStack(context, item.dtype);
    if (maxSize >= 0 && items.length >= maxSize) throw invalidArgument(`stack '${name}' is full at ${maxSize}`);
    checkItemCount(items.length + 1);
    items.push(item);
    return [item];
  },
});

implementOp(['StackPop', 'StackPopV2'], {
  shape: unknownShapes,
  kernel(context) {
    const { name, items } = openStack(context, context.attrs.elem_type);
    if (!items.length) throw invalidArgument(`stack '${name}' is empty`);
    return [items.pop()!];
  },
});

implementOp(['StackClose', 'StackCloseV2'], {
  shape: unknownShapes,
  kernel(context) {
    resourceInput<Stack>(context, 'stack').items = undefined;
    return [];
  },
});
