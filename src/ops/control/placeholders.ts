// Values that come from outside the graph. A run replaces a fed tensor, so these kernels see only unfed ones.
import { formatSpec, mergeShapes } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { passGradients } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';

implementOp(['Placeholder', 'PlaceholderV2'], {
  shape: ({ attrs }) => [attrs.shape],
  kernel({ attrs, op }) {
    throw invalidArgument(`you must feed a value for '${op.nodeName}:0' (${formatSpec(attrs)})`);
  },
});

implementOp('PlaceholderWithDefault', {
  shape({ inputs: [input], attrs }) {
    mergeShapes(input.shape, attrs.shape, 'the shape attr and the shape of the default');
    return [attrs.shape];
  },
  kernel: (_, inputs) => inputs,
});

// Stands for a value that only the other branch of an `If` computes.
implementOp('FakeParam', {
  shape: ({ attrs }) => [attrs.shape],
  kernel(context) {
    const { dtype, shape } = context.attrs;
    return [context.allocate(dtype, shape?.map((size) => Math.max(size, 0)) ?? [])];
  },
});

implementGradient('PlaceholderWithDefault', passGradients);
