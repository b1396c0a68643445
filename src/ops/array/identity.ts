import { invalidArgument } from '../../core/status.js';
import { noGradient, passGradients } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';

implementOp('Const', {
  shape: ({ attrs }) => [attrs.value.shape],
  kernel({ attrs: { value, dtype } }) {
    if (value.dtype !== dtype) throw invalidArgument(`the value is ${value.dtype}, but dtype is ${dtype}`);
    return [value];
  },
});

// Tensors are immutable, so a copy cannot be told from its original.
implementOp(['Identity', 'IdentityN', 'StopGradient', 'PreventGradient', 'Snapshot', 'DeepCopy', 'GuaranteeConst'], {
  shape: unchangedShapes,
  kernel: (_, inputs) => inputs,
});
implementGradient(['Identity', 'IdentityN', 'Snapshot', 'DeepCopy', 'GuaranteeConst'], passGradients);
implementGradient('StopGradient', noGradient);
