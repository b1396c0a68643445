import { invalidArgument, StatusError } from '../../core/status.js';
import { numberOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { leadingValues } from '../text/format.js';

implementOp('Assert', {
  shape: () => [],
  kernel({ attrs }, [condition, ...data]) {
    if (numberOf(condition, 'the condition')) return [];
    const shown = data.map((tensor) => `[${leadingValues(tensor, attrs.summarize)}]`);
    throw invalidArgument(`assertion failed: ${shown.join(' ')}`);
  },
});

// TensorFlow ends the process here. A model may end only its own run.
implementOp('Abort', {
  shape: () => [],
  kernel({ attrs }) {
    throw new StatusError('ABORTED', attrs.error_msg || 'the graph asked to abort');
  },
});
