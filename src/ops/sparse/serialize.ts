// Dense and sparse tensors, to and from strings or variants.
import { BinaryWriter } from '@bufbuild/protobuf/wire';
import type { DType, Opaque } from '../../core/dtype.js';
import { copyRun } from '../../core/movement.js';
import { formatShape, formatSpec, range, sizeOf, stridesOf, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { concatBytes } from '../../core/text.js';
import { fromStrings, stringOf, stringsOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { scalarShapes, unknownShapes } from '../../kernel/shapes.js';
import { decodeMessage, encodeMessage } from '../../proto/codec.js';
import { tensorFromProto, tensorToProto } from '../../proto/tensor-proto.js';
import { concatenated } from '../array/concat.js';
import { takeRows } from '../array/gather.js';
import { int64Vector, type Operand } from '../array/operands.js';
import { Entries, SparseTensor, requireRank, sparseShapes, sparseSizes } from './sparse-tensor.js';

const parseTensor = (bytes: Uint8Array): Tensor => tensorFromProto(decodeMessage('TensorProto', bytes));

function requireDType(tensor: Tensor, dtype: DType, what: string): Tensor {
  if (tensor.dtype !== dtype) throw invalidArgument(`${what} must be ${dtype}, but is ${tensor.dtype}`);
  return tensor;
}

implementOp('SerializeTensor', {
  shape: scalarShapes,
  kernel: (_, [tensor]) => [fromStrings([], [encodeMessage('TensorProto', tensorToProto(tensor))])],
});

implementOp('ParseTensor', {
  shape: unknownShapes,
  kernel: ({ attrs }, [bytes]) => [
    requireDType(parseTensor(stringOf(bytes, 'serialized')), attrs.out_type, 'the parsed tensor'),
  ],
});

/** The sparse ops pack strings too: all their lengths, and then all their bytes. */
function packedBytes(tensor: Tensor): Uint8Array {
  const proto = tensorToProto(tensor);
  if (tensor.dtype !== 'string') return encodeMessage('TensorProto', proto);
  const lengths = new BinaryWriter();
  for (const string of stringsOf(tensor)) lengths.uint32(string.length);
  return encodeMessage('TensorProto', {
    ...proto,
    stringVal: [],
    tensorContent: concatBytes([lengths.finish(), ...stringsOf(tensor)]),
  });
}

/** A variant that holds one tensor. */
class WrappedTensor implements Opaque {
  constructor(readonly tensor: Tensor) {}

  held(): unknown {
    return this.tensor;
  }

  describe(): string {
    return `<tensor ${formatSpec(this.tensor)}>`;
  }
}

function serialized(dtype: DType, shape: readonly number[], tensors: readonly Tensor[]): Tensor {
  if (dtype === 'string') return fromStrings(shape, tensors.map(packedBytes));
  return Tensor.wrap(
    dtype,
    shape,
    tensors.map((tensor) => new WrappedTensor(tensor)),
  );
}

implementOp('SerializeSparse', {
  shape({ inputs: [indices, values, shape] }) {
    checkRanks([indices, values, shape]);
    return [[3]];
  },
  kernel({ attrs }, inputs) {
    checkRanks(inputs);
    return [serialized(attrs.out_type, [3], inputs)];
  },
});

function checkRanks([indices, values, shape]: readonly Operand[]): void {
  withRank(indices.shape, 2, 'the indices');
  withRank(values.shape, 1, 'the values');
  withRank(shape.shape, 1, 'the dense shape');
}

implementOp('SerializeManySparse', {
  shape({ inputs }) {
    sparseSizes(inputs);
    return [[-1, 3]];
  },
  kernel({ attrs, environment }, inputs) {
    const sparse = new SparseTensor(inputs);
    requireRank(sparse.rank, 2);
    sparse.checkBounds(sparse.shape);
    sparse.checkOrder();
    const result = Tensor.allocate(attrs.out_type, [sparse.shape[0], 3]);
    const shape = int64Vector(sparse.exactShape.slice(1));
    for (let row = 0, next = 0; row < sparse.shape[0]; row++) {
      environment.checkDeadline();
      const entries: number[] = [];
      while (next < sparse.count && sparse.at(next, 0) === row) entries.push(next++);
      const indices = Entries.build(entries, sparse.rank - 1, (entry, axis) => sparse.at(entry, axis + 1));
      copyRun(
        result,
        3 * row,
        serialized(attrs.out_type, [3], [indices, takeRows(sparse.values, entries), shape]),
        0,
        3,
      );
    }
    return [result];
  },
});

function deserialized(item: Uint8Array | Opaque): Tensor {
  if (item instanceof Uint8Array) return parseTensor(item);
  if (item instanceof WrappedTensor) return item.tensor;
  throw invalidArgument(`${item.describe()} is not part of a serialized sparse tensor`);
}

function deserializedShapes(shape: PartialShape): PartialShape[] {
  if (shape && shape.at(-1) !== 3 && shape.at(-1) !== -1) {
    throw invalidArgument(`the last dimension of serialized_sparse must be 3, but its shape is ${formatShape(shape)}`);
  }
  return sparseShapes(-1, -1);
}

/** Stacks sparse tensors of one rank into the dimensions `outer`, each in a shape that holds them all. */
function stackSparse(parts: readonly SparseTensor[], outer: readonly number[]): Tensor[] {
  const [strides, shape] = [stridesOf(outer), [...parts[0].exactShape]];
  const indices = parts.map((part, i) => {
    if (part.rank !== shape.length)
      throw invalidArgument(`sparse tensor ${i} has rank ${part.rank}, but the first has ${shape.length}`);
    part.exactShape.forEach((size, axis) => (shape[axis] = size > shape[axis] ? size : shape[axis]));
    return Entries.build(range(part.count), outer.length + part.rank, (entry, axis) =>
      axis < outer.length ? Math.floor(i / strides[axis]) % outer[axis] : part.at(entry, axis - outer.length),
    );
  });
  return [
    concatenated(indices, 0),
    concatenated(
      parts.map((part) => part.values),
      0,
    ),
    int64Vector([...outer.map(BigInt), ...shape]),
  ];
}

implementOp(['DeserializeSparse', 'DeserializeManySparse'], {
  shape: ({ inputs: [input] }) => deserializedShapes(input.shape),
  kernel({ attrs }, [input]) {
    deserializedShapes(input.shape);
    if (!input.size) throw invalidArgument('serialized_sparse must hold at least one sparse tensor');
    const outer = input.shape.slice(0, -1);
    const tensors = (input.elements as (Uint8Array | Opaque)[]).map(deserialized);
    const parts = range(sizeOf(outer)).map((i) => {
      const [indices, values, shape] = tensors.slice(3 * i, 3 * i + 3);
      return new SparseTensor([
        requireDType(indices, 'int64', `the indices of sparse tensor ${i}`),
        requireDType(values, attrs.dtype, `the values of sparse tensor ${i}`),
        requireDType(shape, 'int64', `the shape of sparse tensor ${i}`),
      ]);
    });
    return stackSparse(parts, outer);
  },
});
