import { isComplex, type DType, type FloatArray, type TypedArray } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { broadcastShapes, mergeShapes, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { compareBytes } from '../../core/text.js';
import { numbersOf, scalar } from '../../core/values.js';
import { widened } from '../../kernel/compose.js';
import { implementOp } from '../../kernel/registry.js';
import { applyBinary, broadcastLoop, broadcastShape } from './broadcast.js';
import type { Loop } from './loops.js';
import { domainOf } from './scalar-functions.js';

// As in loops.ts, each has a loop of its own, so that the engine can inline the comparison.
const ORDERS: Record<'Less' | 'LessEqual' | 'Greater' | 'GreaterEqual', Loop<TypedArray>> = {
  Less(length, z, k, dk, x, i, di, y, j, dj) {
    for (; length--; k += dk, i += di, j += dj) z[k] = +(x[i] < y[j]);
  },
  LessEqual(length, z, k, dk, x, i, di, y, j, dj) {
    for (; length--; k += dk, i += di, j += dj) z[k] = +(x[i] <= y[j]);
  },
  Greater: (length, z, k, dk, x, i, di, y, j, dj) => ORDERS.Less(length, z, k, dk, y, j, dj, x, i, di),
  GreaterEqual: (length, z, k, dk, x, i, di, y, j, dj) => ORDERS.LessEqual(length, z, k, dk, y, j, dj, x, i, di),
};

for (const [op, loop] of Object.entries(ORDERS)) {
  implementOp(op as keyof typeof ORDERS, {
    shape: broadcastShape,
    kernel: (_, [x, y]) => [broadcastLoop(loop as Loop, widened(x), widened(y), 'bool')],
  });
}

/** How many times in a row, up to `most`, the object at `start` occurs. */
function repeatsAt(strings: readonly Uint8Array[], start: number, most: number): number {
  const first = strings[start];
  let count = 1;
  while (count < most && strings[start + count] === first) count++;
  return count;
}

function stringEqualityLoop(ifEqual: number): Loop {
  const loop: Loop<Uint8Array[]> = (length, z, k, dk, x, i, di, y, j, dj) => {
    for (let run: number; length; length -= run, k += run * dk, i += run * di, j += run * dj) {
      const answer = x[i].length !== y[j].length || compareBytes(x[i], y[j]) ? 1 - ifEqual : ifEqual;
      // Padding is one object many times over, and is compared once.
      run = dk === 1 && di === 1 && dj === 0 ? repeatsAt(x, i, length) : 1;
      if (run > 1) (z as unknown as Uint8Array).fill(answer, k, k + run);
      else (z as unknown[])[k] = answer;
    }
  };
  return loop as Loop;
}

const STRING_EQUALITY = [0, 1].map(stringEqualityLoop);

function equalityLoop(dtype: DType, ifEqual: number): Loop {
  const otherwise = 1 - ifEqual;
  const domain = domainOf(dtype);
  if (domain === 'string') return STRING_EQUALITY[ifEqual];
  const real: Loop<TypedArray> = (length, z, k, dk, x, i, di, y, j, dj) => {
    for (; length--; k += dk, i += di, j += dj) z[k] = +(x[i] === y[j]) ^ otherwise;
  };
  if (domain !== 'complex') return real as Loop;
  const loop: Loop<FloatArray> = (length, z, k, dk, x, i, di, y, j, dj) => {
    for (; length--; k += dk, i += di, j += dj) {
      z[k] = x[2 * i] === y[2 * j] && x[2 * i + 1] === y[2 * j + 1] ? ifEqual : otherwise;
    }
  };
  return loop as Loop;
}

/** Whether two shapes broadcast; undefined where that depends on unknown dimensions. */
function canBroadcast(a: Shape, b: Shape): boolean | undefined {
  let isKnown = true;
  for (const [i, size] of a.entries()) {
    const other = b[i + b.length - a.length] ?? 1;
    if (size === 1 || other === 1) continue;
    if (size < 0 || other < 0) isKnown = false;
    else if (size !== other) return false;
  }
  return isKnown || undefined;
}

for (const [op, ifEqual] of [
  ['Equal', 1],
  ['NotEqual', 0],
] as const) {
  implementOp(op, {
    shape({ inputs: [{ shape: x }, { shape: y }], attrs }) {
      if (attrs.incompatible_shape_error || !x || !y || canBroadcast(x, y)) return [broadcastShapes(x, y)];
      return [canBroadcast(x, y) === false ? [] : null];
    },
    kernel({ attrs }, [x, y]) {
      if (!attrs.incompatible_shape_error && !canBroadcast(x.shape, y.shape)) return [scalar('bool', 1 - ifEqual)];
      return [broadcastLoop(equalityLoop(x.dtype, ifEqual), widened(x), widened(y), 'bool')];
    },
  });
}

implementOp('ApproximateEqual', {
  shape: ({ inputs: [x, y] }) => [mergeShapes(x.shape, y.shape)],
  kernel({ attrs }, [x, y]) {
    const result = Tensor.allocate('bool', mergeShapes(x.shape, y.shape)!);
    const gaps = numbersOf(applyBinary('Sub', x, y));
    const tolerance = rounderOf(x.dtype)(attrs.tolerance);
    const gapAt = (i: number): number =>
      isComplex(x.dtype) ? Math.hypot(gaps[2 * i], gaps[2 * i + 1]) : Math.abs(gaps[i]);
    for (let i = 0; i < result.size; i++) result.elements[i] = gapAt(i) <= tolerance ? 1 : 0;
    return [result];
  },
});
