// The rarer ops on int32 and int64, and the sums of int64.
import { scalar } from '../../core/values.js';
import type { OpName } from '../../kernel/registry.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { INT64_INPUT_BOUND } from '../program/lanes.js';
import { scalarValue } from './elementwise.js';
import { defineLowering, withT } from './lowering.js';
import { Pending } from './operand.js';

const isWide = withT('int32', 'int64');

defineLowering('Neg', { accepts: isWide, lower: ({ apply }, [x]) => [apply('Sub', [scalar(x.dtype, 0), x])] });
defineLowering('Abs', { accepts: isWide, lower: ({ apply }, [x]) => [apply('Maximum', [x, apply('Neg', [x])])] });
defineLowering('Sign', {
  accepts: isWide,
  lower: ({ graph: g, view }, [x]) => [g.map('maximumInt', g.map('minimumInt', view(x), g.int(1)), g.int(-1))],
});
defineLowering('Square', { accepts: isWide, lower: ({ apply }, [x]) => [apply('Mul', [x, x])] });
defineLowering('AddN', {
  accepts: isWide,
  lower: ({ apply }, terms) => [terms.reduce((sum, x) => apply('AddV2', [sum, x]))],
});

const BITWISE = { BitwiseAnd: 'and', BitwiseOr: 'or', BitwiseXor: 'xor' } as const;

defineLowering(Object.keys(BITWISE) as (keyof typeof BITWISE)[], {
  accepts: withT('int32', 'uint8'),
  lower: ({ op, graph, view }, [x, y]) => [graph.map(BITWISE[op.type as keyof typeof BITWISE], view(x), view(y))],
});

defineLowering('Invert', { accepts: withT('int32'), lower: ({ graph, view }, [x]) => [graph.map('not', view(x))] });

defineLowering(['LeftShift', 'RightShift'], {
  accepts: withT('int32'),
  lower({ op, graph, view, apply, outputShape }, [x, y]) {
    const count = scalarValue(y) ?? -1;
    if (count < 0 || count > 31) throw new Refusal('the shift is not one constant from 0 to 31');
    const factor = 1 << count;
    let result: View;
    if (op.type === 'LeftShift') result = graph.map('multiplyInt', view(x), graph.int(factor));
    else if (count === 31) result = graph.map('lessInt', view(x), graph.int(0));
    else result = view(apply('FloorDiv', [x, scalar('int32', factor)]));
    return [graph.reshape(result, outputShape())];
  },
});

defineLowering(['Sum', 'Cumsum'], {
  accepts: withT('int64'),
  lower({ op, attrs, graph, view, ints, apply, boundOf, narrowInt64 }, [x, axes]) {
    const terms = view(x);
    const sums = view(apply(op.type as OpName, [new Pending('int32', terms), axes], { ...attrs, T: 'int32' }));
    const count = ints(axes).reduce((product, axis) => product * x.shape.at(axis)!, 1);
    if (boundOf(x) * count <= INT64_INPUT_BOUND) return [new Pending('int64', sums, boundOf(x) * count)];
    return [narrowInt64(sums, graph.map('multiply', graph.map('intToFloat', terms), graph.float(count)))];
  },
});
