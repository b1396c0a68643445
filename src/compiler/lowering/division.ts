// Integer division by a constant, which lanes can only do by multiplying.
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo } from '../primitives/view.js';
import { LANE_BOUND } from '../program/lanes.js';
import { scalarValue } from './elementwise.js';
import { defineLowering, withT } from './lowering.js';
import { Pending } from './operand.js';

/** Of `x`, which is not negative, by a multiplication that is exact for all 31 bits. */
function quotient(graph: PrimitiveGraph, x: View, divisor: number): View {
  if (divisor === 1) return x;
  const bits = 32 - Math.clz32(divisor - 1);
  const factor = Number((2n ** BigInt(31 + bits) - 1n) / BigInt(divisor)) + 1;
  const scaled = graph.map('multiplyHigh', x, graph.int(factor | 0));
  return bits === 1 ? scaled : graph.map('multiplyHigh', scaled, graph.int((2 ** (33 - bits)) | 0));
}

defineLowering(['FloorDiv', 'FloorMod'], {
  accepts: withT('int32', 'int64'),
  lower({ op, graph, view, boundOf, outputShape }, [dividend, y]) {
    const divisor = scalarValue(y) ?? 0;
    if (divisor < 1 || divisor > LANE_BOUND) throw new Refusal('the divisor is not one positive constant');
    const x = broadcastTo(view(dividend), outputShape());
    // Rounding down commutes with the complement.
    const sign = graph.map('lessInt', x, graph.int(0));
    const floor = graph.map('xor', quotient(graph, graph.map('xor', x, sign), divisor), sign);
    if (op.type === 'FloorDiv') return [new Pending(y.dtype, floor, boundOf(dividend))];
    const remainder = graph.map('subtractInt', x, graph.map('multiplyInt', floor, graph.int(divisor)));
    return [new Pending(y.dtype, remainder, divisor)];
  },
});
