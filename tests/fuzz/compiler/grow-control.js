// Growers of calls, branches, loops and assertions. `grow` makes a few steps that keep a value's dtype and shape.
import { range, sizeOf } from '../../../dist/core/shape.js';
import { compared, exact, moved, ofShapeOnly } from './bounds.js';
import { Inconclusive } from './evaluation.js';
import { capturesOf } from './graph-writer.js';
import { rounded } from './grow-elementwise.js';
import { first } from './grow-movement.js';
import { dense } from './grow-sums.js';

const MAX_DEPTH = 2;

function withFunctions(r, type, inputs, args, writers) {
  if (r.depth >= MAX_DEPTH) throw new Inconclusive('functions are nested deeply enough');
  const functions = writers.map((write) => r.function(args, write));
  return r.add({ type, inputs, functions, captures: capturesOf(functions) });
}

/** From 0 to `most`: known to the compiler, or data. */
const countOf = (r, most) => r.fresh([], 'int32', (random) => random.int(0, most));

function branch(r, x, grow) {
  const writers = range(2).map(() => (y) => [grow(r, y)]);
  if (r.random.chance(0.3)) return withFunctions(r, 'Case', [countOf(r, 2), x], [x], writers)[0];
  const bySize = () =>
    r.op('Greater', compared, [r.op('Size', ofShapeOnly, [x]), sizeOf(x.shape) - r.random.int(0, 1)]);
  return withFunctions(r, 'If', [r.random.chance(0.5) ? bySize() : r.fresh([], 'bool'), x], [x], writers)[0];
}

function loop(r, limit, state, step) {
  const inputs = [r.ints(0), limit, ...state];
  const cond = (i, end) => [r.op('Less', compared, [i, end])];
  const body = (i, end, ...rest) => [r.op('AddV2', exact, [i, 1]), end, ...step(i, ...rest)];
  return withFunctions(r, 'While', inputs, inputs, [cond, body]).slice(2);
}

function repeat(r, x, grow) {
  const step = (_, a, b) => {
    r.pool.push(a, b);
    return r.random.shuffled([grow(r, a), r.random.chance(0.5) ? b : a]);
  };
  const goesInLaps = sizeOf(x.shape) <= 200 && !r.depth && r.random.chance(0.3);
  const count = goesInLaps ? r.fed([], 'int32', (random) => random.int(33, 50)) : countOf(r, 4);
  return r.random.pick(loop(r, count, [x, r.like(x)], step));
}

/** Goes through the rows of `x` as a recurrent layer does. */
function scan(r, x, grow) {
  const [length, ...rowShape] = x.shape;
  if (x.dtype !== 'float32' || !(length >= 1 && length <= 12)) throw new Inconclusive('it has no rows to scan');
  const attrs = { element_dtype: 'float32' };
  const rows = r.op('TensorListFromTensor', first, [x, -1]);
  const count = r.op('TensorListLength', ofShapeOnly, [rows]);
  const empty = r.op(
    'TensorListReserve',
    moved(() => false),
    [-1, count],
    attrs,
  );
  const step = (i, state, inputs, outputs) => {
    const shape = r.op('TensorListElementShape', ofShapeOnly, [inputs], { shape_type: 'int32' });
    const at = r.random.chance(0.3) ? r.op('Sub', exact, [length - 1, i]) : i;
    const row = r.op('TensorListGetItem', first, [inputs, at, shape], attrs);
    const weigh = (y) => (rowShape.length > 1 && r.random.chance(0.8) ? dense(r, y, rowShape.at(-1)) : y);
    const next = grow(r, r.op('AddV2', rounded, [weigh(row), weigh(state)]));
    return [
      next,
      inputs,
      r.op(
        'TensorListSetItem',
        moved((j) => j !== 1),
        [outputs, i, next],
      ),
    ];
  };
  const limit = r.random.chance(0.7) ? count : countOf(r, length);
  const [last, , all] = loop(r, limit, [r.fresh(rowShape), rows, empty], step);
  r.pool.push(last);
  return r.op('TensorListStack', first, [all, rowShape], attrs);
}

function assertion(r, x) {
  const holds = r.fed([], 'bool', (_, isWrong) => (isWrong ? 0 : 1));
  const condition = r.op('LogicalNot', exact, [r.op('LogicalNot', exact, [holds])]);
  r.ops('Assert', exact, [condition, 0]);
  return r.add({ type: 'Identity', rule: first, inputs: [x], attrs: {}, after: r.steps.at(-1) })[0];
}

export const controlGrowers = (grow) => [
  (r, x) => withFunctions(r, 'StatefulPartitionedCall', [x], [x], [(y) => [grow(r, y), y]])[0],
  (r, x) => branch(r, x, grow),
  (r, x) => repeat(r, x, grow),
  (r, x) => scan(r, x, grow),
  (r, x) => scan(r, x, grow),
  assertion,
];
