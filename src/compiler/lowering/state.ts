// Variables and assertions.
import type { DType } from '../../core/dtype.js';
import { sameShape } from '../../core/shape.js';
import { scalar } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { isTrue } from '../../ops/control/calls.js';
import { Refusal } from '../primitives/primitive.js';
import { fitsInLanes } from '../program/lanes.js';
import { anyDTypes, defineLowering, withT } from './lowering.js';
import { Pending } from './operand.js';

const holdsLanes = ({ attrs }: BoundOp): boolean => fitsInLanes(attrs.dtype as DType);

defineLowering('ReadVariableOp', {
  accepts: anyDTypes,
  isFree: true,
  lower: ({ variables, known, attrs }, [handle]) => [variables.use(known(handle), attrs.dtype).current],
});

defineLowering('VariableShape', {
  accepts: anyDTypes,
  isFree: true,
  lower: ({ variables, known, apply, attrs }, [handle]) => [
    apply('Shape', [variables.use(known(handle)).current], attrs),
  ],
});

defineLowering('ResourceGather', {
  accepts: (op) => holdsLanes(op) && op.attrs.batch_dims === 0,
  lower: ({ variables, known, apply, attrs }, [handle, indices]) => [
    apply('GatherV2', [variables.use(known(handle), attrs.dtype).current, indices, scalar('int32', 0)]),
  ],
});

defineLowering(['AssignVariableOp', 'AssignAddVariableOp', 'AssignSubVariableOp'], {
  accepts: holdsLanes,
  isFree: true,
  lower({ op, variables, known, apply, attrs }, [handle, value]) {
    const use = variables.use(known(handle), attrs.dtype);
    if (!sameShape(use.current.shape, value.shape)) throw new Refusal("it changes the variable's shape");
    use.current =
      op.type === 'AssignVariableOp'
        ? value
        : apply(op.type === 'AssignAddVariableOp' ? 'AddV2' : 'Sub', [use.current, value]);
    return [];
  },
});

defineLowering('Assert', {
  accepts: anyDTypes,
  isFree: true,
  lower({ view, known, require }, [condition]) {
    if (condition.shape.length) throw new Refusal('the condition is not a scalar');
    if (condition instanceof Pending) require(view(condition));
    else if (!isTrue(known(condition))) throw new Refusal('the assertion fails');
    return [];
  },
});

defineLowering(['CheckNumerics', 'CheckNumericsV2'], {
  accepts: withT('float32'),
  needsHost: true,
  lower({ view, apply, require }, [x]) {
    require(view(apply('IsFinite', [x])));
    return [x];
  },
});
