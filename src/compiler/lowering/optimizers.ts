// The optimizers that are one op. The plain kernels' own rules write their arithmetic.
import { sameShape } from '../../core/shape.js';
import { FIELD_RULES, rolesOf, type Arithmetic } from '../../ops/state/update-rules.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { defineLowering } from './lowering.js';
import { Pending } from './operand.js';

const arithmeticOf = (graph: PrimitiveGraph): Arithmetic<View> => ({
  one: graph.float(1),
  add: (a, b) => graph.map('add', a, b),
  sub: (a, b) => graph.map('subtract', a, b),
  mul: (a, b) => graph.map('multiply', a, b),
  div: (a, b) => graph.map('divide', a, b),
  sqrt: (a) => graph.map('sqrt', a),
});

for (const [name, rule] of Object.entries(FIELD_RULES)) {
  defineLowering(`ResourceApply${name}` as 'ResourceApplyMomentum', {
    accepts: ({ attrs }) => attrs.T === 'float32',
    lower({ op, attrs, graph, variables, view, known }, inputs) {
      const roles = rolesOf(op.type);
      const gradient = inputs[roles.gradient];
      const uses = roles.variables.map((i) => variables.use(known(inputs[i]), 'float32'));
      if (new Set(uses).size < uses.length || !uses.every(({ current }) => sameShape(current.shape, gradient.shape)))
        throw new Refusal('its variables are not distinct, or differ in shape');
      // A whole tensor stands for the one element of each slot.
      const slots = uses.map(({ current }) => [view(current)]);
      const parameters = Object.fromEntries(roles.parameters.map((i) => [roles.names[i], view(inputs[i])]));
      const before = slots.flat();
      rule([...slots], parameters, attrs, arithmeticOf(graph))(0, view(gradient));
      slots.forEach(([after], i) => after !== before[i] && (uses[i].current = new Pending('float32', after)));
      return [];
    },
  });
}
