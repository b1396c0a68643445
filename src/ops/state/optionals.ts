import { formatSpec, isCompatible } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { opaquesOf, requireScalar, scalar } from '../../core/values.js';
import { emitAll, staticShape } from '../../kernel/builder.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { scalarShapes } from '../../kernel/shapes.js';
import { Variant, type AddTensors, type ZerosLikeTensor } from '../../kernel/variants.js';

class Optional extends Variant {
  constructor(readonly values?: readonly Tensor[]) {
    super();
  }

  describe(): string {
    return this.values ? `<optional of ${this.values.map(formatSpec).join(', ')}>` : '<empty optional>';
  }

  plus(other: Optional, add: AddTensors): Optional {
    if (this.values?.length !== other.values?.length) {
      throw invalidArgument(`cannot add ${this.describe()} and ${other.describe()}`);
    }
    return new Optional(this.values?.map((value, i) => add(value, other.values![i])));
  }

  zerosLike(zerosLike: ZerosLikeTensor): Optional {
    return new Optional(this.values?.map((value) => zerosLike(value)));
  }
}

function optionalOf(tensor: Tensor): Optional {
  const [payload] = opaquesOf(requireScalar(tensor, 'an optional'));
  if (!(payload instanceof Optional)) throw invalidArgument(`expected an optional, but got ${payload.describe()}`);
  return payload;
}

implementOp('OptionalNone', { shape: scalarShapes, kernel: () => [new Optional().toTensor()] });

implementOp('OptionalFromValue', {
  shape: ({ inputs }) => [{ shape: [], handleData: inputs.map(({ dtype, shape }) => ({ dtype, shape })) }],
  kernel: (_, inputs) => [new Optional([...inputs]).toTensor()],
});

implementOp('OptionalHasValue', {
  shape: scalarShapes,
  kernel: (_, [optional]) => [scalar('bool', Number(optionalOf(optional).values !== undefined))],
});

implementOp('OptionalGetValue', {
  shape({ attrs: { output_types, output_shapes } }) {
    if (output_shapes.length !== output_types.length) throw invalidArgument('each output type needs one output shape');
    return output_shapes;
  },
  kernel({ attrs: { output_types, output_shapes } }, [input]) {
    const optional = optionalOf(input);
    const { values } = optional;
    if (!values) throw invalidArgument('the optional has no value');
    const specs = output_types.map((dtype, i) => ({ dtype, shape: output_shapes[i] ?? null }));
    const fits = (value: Tensor, i: number): boolean =>
      value.dtype === specs[i].dtype && isCompatible(value.shape, specs[i].shape);
    if (values.length !== specs.length || !values.every(fits)) {
      throw invalidArgument(`expected an optional of ${specs.map(formatSpec).join(', ')}, not ${optional.describe()}`);
    }
    return values;
  },
});

implementGradient('OptionalFromValue', ({ inputs }, [gradient]) =>
  emitAll('OptionalGetValue', [gradient], {
    output_types: inputs.map(({ dtype }) => dtype),
    output_shapes: inputs.map(staticShape),
  }),
);

implementGradient('OptionalGetValue', (_, gradients) => emitAll('OptionalFromValue', [...gradients]));
