// Ragged tensors inside variants, as loops and maps over their rows need them.
import type { DType, NumberArray, Opaque } from '../../core/dtype.js';
import { UNSET } from '../../core/elements.js';
import { formatSpec, range, sizeOf, withRankAtLeast, type Shape } from '../../core/shape.js';
import { invalidArgument, unimplemented } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { opaquesOf } from '../../core/values.js';
import { emit, staticShape } from '../../kernel/builder.js';
import { implementGradient, implementOp, type AttrsOf } from '../../kernel/registry.js';
import { Variant, type AddTensors, type ZerosLikeTensor } from '../../kernel/variants.js';
import * as ops from '../algebra/index.js';
import { concatenated, stacked } from '../array/concat.js';
import { knownSizes } from '../array/operands.js';
import { raggedRows, splitsTensor } from './rows.js';
import { checkRaggedRanks, checkedSplits, raggedOf, splitsFromLengths, uniformSplits, type Ragged } from './splits.js';

class RaggedVariant extends Variant implements Ragged {
  readonly splits: readonly NumberArray[];
  readonly values: Tensor;

  constructor(
    { splits, values }: Ragged,
    readonly splitsType: DType,
  ) {
    super();
    [this.splits, this.values] = [splits, values];
  }

  describe(): string {
    return `<ragged tensor of ragged rank ${this.splits.length} with values ${formatSpec(this.values)}>`;
  }

  plus(other: this, add: AddTensors): Variant {
    if (this.splits.join(';') !== other.splits.join(';'))
      throw invalidArgument('cannot add ragged tensors with different row splits');
    return new RaggedVariant({ splits: this.splits, values: add(this.values, other.values) }, this.splitsType);
  }

  zerosLike(zerosLike: ZerosLikeTensor): Variant {
    return new RaggedVariant({ splits: this.splits, values: zerosLike(this.values) }, this.splitsType);
  }
}

function unbatched(ragged: Ragged): Ragged[] {
  const { splits, values } = ragged;
  const count = splits.length ? splits[0].length - 1 : withRankAtLeast(values.shape, 1, 'batched values')[0];
  return range(count).map((row) => {
    const taken = raggedRows(ragged, [row]);
    return {
      splits: taken.splits.slice(1),
      values: splits.length ? taken.values : taken.values.reshaped(values.shape.slice(1)),
    };
  });
}

implementOp('RaggedTensorToVariant', {
  shape({ inputs, attrs }) {
    checkRaggedRanks(inputs);
    if (!attrs.batched_input) return [[]];
    return [[Math.max((inputs[0].shape?.[0] ?? -1) - Math.min(attrs.RAGGED_RANK, 1), -1)]];
  },
  kernel({ attrs }, inputs) {
    const ragged = raggedOf(inputs);
    if (!attrs.batched_input) return [new RaggedVariant(ragged, attrs.Tsplits).toTensor()];
    const rows = unbatched(ragged).map((row) => new RaggedVariant(row, attrs.Tsplits));
    return [Tensor.wrap('variant', [rows.length], rows)];
  },
});

function raggedIn(payload: Opaque, valuesType: DType): RaggedVariant {
  if (payload instanceof RaggedVariant && payload.values.dtype === valuesType) return payload;
  throw invalidArgument(`expected a ragged tensor of ${valuesType}, but got ${payload.describe()}`);
}

/** Stacks ragged tensors of `raggedRank` into the dimensions `outer`. */
function stackRagged(parts: readonly Ragged[], outer: Shape, raggedRank: number, dtype: DType): Ragged {
  const lengthsAt = (level: number): number[] =>
    parts.flatMap(({ splits }) => Array.from(splits[level].subarray(1), (end, row) => end - splits[level][row]));
  const values = parts.length
    ? concatenated(
        parts.map((part) => part.values),
        0,
      )
    : Tensor.allocate(dtype, [0]);
  const rowCounts = parts.map((part) => (raggedRank ? part.splits[0].length - 1 : part.values.shape[0]));
  return {
    splits: [...uniformSplits(outer), ...[rowCounts, ...range(raggedRank).map(lengthsAt)].map(splitsFromLengths)],
    values,
  };
}

/** The ragged rank of each variant, in a tensor of `rank` dimensions. */
function innerRaggedRank(rank: number, attrs: AttrsOf<'RaggedTensorFromVariant'>): number {
  const { input_ragged_rank: given, output_ragged_rank: total } = attrs;
  // Dense rows may also stack into a dense tensor.
  const inner = total === 0 && rank === 1 ? 0 : total - rank;
  if (inner < 0 || (given >= 0 && given !== inner)) {
    throw invalidArgument(
      `output_ragged_rank ${total} must be input_ragged_rank ${given} plus the input's rank, ${rank}`,
    );
  }
  return inner;
}

implementOp('RaggedTensorFromVariant', {
  shape({ inputs: [{ shape }], attrs }) {
    if (shape) innerRaggedRank(shape.length, attrs);
    return [...range(attrs.output_ragged_rank).map(() => [-1]), null];
  },
  kernel({ attrs }, [encoded]) {
    const raggedRank = innerRaggedRank(encoded.shape.length, attrs);
    const parts = opaquesOf(encoded).map((payload) => {
      const part = raggedIn(payload, attrs.Tvalues);
      if (part.splits.length === raggedRank && (!raggedRank || part.splitsType === attrs.Tsplits)) return part;
      throw invalidArgument(
        `expected ragged rank ${raggedRank} and ${attrs.Tsplits} splits, but got ${part.describe()} and ${part.splitsType}`,
      );
    });
    if (encoded.shape.length && !attrs.output_ragged_rank) {
      return [parts.length ? stacked(parts.map((part) => part.values)) : Tensor.allocate(attrs.Tvalues, [0])];
    }
    const { splits, values } = encoded.shape.length
      ? stackRagged(parts, encoded.shape, raggedRank, attrs.Tvalues)
      : parts[0];
    return [...splits.map((level) => splitsTensor(attrs.Tsplits, level)), values];
  },
});

implementOp('RaggedTensorToVariantGradient', {
  shape: ({ inputs }) => [knownSizes(inputs[2], 'dense_values_shape')],
  kernel({ attrs }, [gradients, rowSplits, valuesShape]) {
    const shape = knownSizes(valuesShape, 'dense_values_shape')!;
    const splits = rowSplits.size ? checkedSplits(rowSplits) : undefined;
    const parts = opaquesOf(gradients).map((payload, row) => {
      if (payload !== UNSET) return raggedIn(payload, attrs.Tvalues).values;
      // A row that no gradient reached stands for zeros.
      return Tensor.allocate(attrs.Tvalues, shape.toSpliced(0, 1, splits ? splits[row + 1] - splits[row] : 1));
    });
    const total = parts.reduce((size, part) => size + part.size, 0);
    if (total !== sizeOf(shape))
      throw invalidArgument(`the gradients have ${total} elements, but the values have ${sizeOf(shape)}`);
    return [
      concatenated(
        [Tensor.allocate(attrs.Tvalues, [0]), ...parts.map((part) => part.reshaped([part.size]))],
        0,
      ).reshaped(shape),
    ];
  },
});

implementGradient('RaggedTensorToVariant', ({ inputs, attrs }, [dy]) => {
  const [splits, values] = [inputs.slice(0, -1), inputs.at(-1)!];
  // Where each outermost row starts among the values. A single variant holds them all.
  const starts = !attrs.batched_input
    ? ops.ints(0, ops.dim(values, 0))
    : splits.length
      ? splits.reduce((outer, inner) => emit('GatherV2', [inner, outer, 0]))
      : ops.ints();
  const dValues = emit('RaggedTensorToVariantGradient', [dy, starts, ops.dims(values)], { Tvalues: values.dtype });
  return [...splits.map(() => null), dValues];
});

implementGradient('RaggedTensorFromVariant', ({ inputs: [encoded], outputs, attrs }, gradients) => {
  const rank = staticShape(encoded)?.length ?? Math.min(attrs.output_ragged_rank, 1);
  if (rank > 1) throw unimplemented(`it is known for a scalar or a vector of variants, but the rank is ${rank}`);
  const settings = { batched_input: rank === 1, Tsplits: attrs.Tsplits };
  return [emit('RaggedTensorToVariant', outputs.with(-1, gradients.at(-1)!), settings)];
});
