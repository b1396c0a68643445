import { invalidArgument, StatusError } from '../../core/status.js';
import { scalarReader, type Scalar, type Tensor } from '../../core/tensor.js';
import { numberOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';

function formatElement(value: Scalar): string {
  if (typeof value === 'object') return `(${formatElement(value.re)},${formatElement(value.im)})`;
  return String(typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(6)) : value);
}

/** The first `count` elements; all of them if `count` is negative. */
function summarize(tensor: Tensor, count: number): string {
  const read = scalarReader(tensor);
  const length = count < 0 ? tensor.size : Math.min(count, tensor.size);
  return `[${Array.from({ length }, (_, i) => formatElement(read(i))).join(' ')}${length < tensor.size ? '...' : ''}]`;
}

implementOp('Assert', {
  shape: () => [],
  kernel({ attrs }, [condition, ...data]) {
    if (numberOf(condition, 'the condition')) return [];
    throw invalidArgument(`assertion failed: ${data.map((tensor) => summarize(tensor, attrs.summarize)).join(' ')}`);
  },
});

// TensorFlow ends the process here. A model may end only its own run.
implementOp('Abort', {
  shape: () => [],
  kernel({ attrs }) {
    throw new StatusError('ABORTED', attrs.error_msg || 'the graph asked to abort');
  },
});
