import { invalidArgument } from '../../core/status.js';
import { floatsOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';

const NON_FINITE = [
  ['-Inf', -Infinity],
  ['+Inf', Infinity],
  ['NaN', NaN],
] as const;

implementOp(['CheckNumerics', 'CheckNumericsV2'], {
  shape: unchangedShapes,
  kernel({ attrs }, [tensor]) {
    const values = floatsOf(tensor);
    const found = NON_FINITE.filter(([, value]) => values.includes(value)).map(([name]) => name);
    if (found.length) throw invalidArgument(`${attrs.message}: the tensor had ${found.join(' and ')} values`);
    return [tensor];
  },
});
