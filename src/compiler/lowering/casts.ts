// Between float32, the integers and booleans.
import { byteWidthOf, isHalf, type DType } from '../../core/dtype.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { allFitInLanes, defineLowering } from './lowering.js';
import { Pending } from './operand.js';

/** The low bits of `x`, as the value that they have in an integer dtype. */
function wrapped(g: PrimitiveGraph, x: View, dtype: DType): View {
  const bits = 8 * byteWidthOf(dtype);
  if (bits >= 32) return x;
  const low = g.map('and', x, g.int(2 ** bits - 1));
  const sign = g.int(2 ** (bits - 1));
  return dtype.startsWith('u') ? low : g.map('subtractInt', g.map('xor', low, sign), sign);
}

defineLowering('Cast', {
  accepts(op) {
    const { SrcT: from, DstT: to } = op.attrs as Record<string, DType>;
    return allFitInLanes(op) && (from === to || !(isHalf(from) || isHalf(to)));
  },
  lower({ attrs: { SrcT: from, DstT: to }, graph, view, boundOf, narrowInt64 }, [input]) {
    if (from === to) return [input];
    const x = view(input);
    if (to === 'bool') return [graph.map('not', graph.map(from === 'float32' ? 'equal' : 'equalInt', x, graph.int(0)))];
    if (from === 'bool')
      return [new Pending(to, graph.map('and', x, to === 'float32' ? graph.float(1) : graph.int(1)), 1)];
    if (to === 'float32') return [graph.map('intToFloat', x)];
    if (from === 'float32') {
      const whole = graph.map('floatToInt', x);
      return [to === 'int64' ? narrowInt64(whole, x) : wrapped(graph, whole, to)];
    }
    // As a mere view, a cast there and back would pass for the input itself, whose range nothing would then check.
    if (from === 'int64' && to === 'int32') return [graph.materialize(x)];
    return [new Pending(to, wrapped(graph, x, to), boundOf(input))];
  },
});

const isWord = (dtype: unknown): boolean => dtype === 'float32' || dtype === 'int32';

defineLowering('Bitcast', {
  accepts: ({ attrs }) => isWord(attrs.T) && isWord(attrs.type),
  lower: ({ view }, [x]) => [view(x)],
});
