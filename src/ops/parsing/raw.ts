import { byteWidthOf, slotsOf, type DType, type TypedArray } from '../../core/dtype.js';
import { bytesOf } from '../../core/elements.js';
import { checkDecompressedBytes } from '../../core/limits.js';
import { currentLimits } from '../../core/meter.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { stringsOf } from '../../core/values.js';
import { swapBytes } from '../../formats/bytes.js';
import { inflate } from '../../formats/inflate.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { knownNumber, type Operand } from '../array/operands.js';
import { mapStrings } from '../text/strings-builder.js';

function elementsIn(length: number, dtype: DType): number {
  const width = byteWidthOf(dtype);
  if (length % width) throw invalidArgument(`${length} bytes are not a whole number of ${width}-byte ${dtype} values`);
  return length / width;
}

/** Reads `length` bytes of each string, with zeros where it is shorter. */
function decodeRows(input: Tensor, length: number, { out_type: dtype, little_endian }: AttrsOf<'DecodeRaw'>): Tensor[] {
  const result = Tensor.allocate(dtype, [...input.shape, elementsIn(length, dtype)]);
  const bytes = bytesOf(result.elements as TypedArray);
  stringsOf(input).forEach((row, i) => bytes.set(row.length > length ? row.subarray(0, length) : row, i * length));
  if (!little_endian) swapBytes(bytes, byteWidthOf(dtype) / slotsOf(dtype));
  if (dtype === 'bool') for (let i = 0; i < bytes.length; i++) bytes[i] = Math.min(bytes[i], 1);
  return [result];
}

implementOp('DecodeRaw', {
  shape: ({ inputs: [{ shape }] }) => [shape && [...shape, -1]],
  kernel({ attrs }, [input]) {
    const rows = stringsOf(input);
    const length = rows.at(0)?.length ?? 0;
    const other = rows.findIndex((row) => row.length !== length);
    if (other >= 0) {
      throw invalidArgument(
        `all strings must have the ${length} bytes of the first, but string ${other} has ${rows[other].length}`,
      );
    }
    return decodeRows(input, length, attrs);
  },
});

function fixedLength(operand: Operand): number | undefined {
  const length = knownNumber(operand, 'fixed_length');
  if (length !== undefined && length <= 0) throw invalidArgument(`fixed_length must be positive, not ${length}`);
  return length;
}

implementOp('DecodePaddedRaw', {
  shape({ inputs: [{ shape }, lengthInput], attrs }) {
    const length = fixedLength(lengthInput);
    const count = length ? elementsIn(length, attrs.out_type) : -1;
    return [shape && [...shape, count]];
  },
  kernel: ({ attrs }, [input, length]) => decodeRows(input, fixedLength(length)!, attrs),
});

implementOp('DecodeCompressed', {
  shape: unchangedShapes,
  kernel({ attrs: { compression_type: type }, environment }, [input]) {
    if (!type) return [input];
    if (type !== 'GZIP' && type !== 'ZLIB')
      throw invalidArgument(`compression_type must be '', 'GZIP' or 'ZLIB', not '${type}'`);
    let size = 0;
    const result = mapStrings(input, (bytes, output) => {
      if (!bytes.length) return;
      inflate(type === 'GZIP' ? 'gzip' : 'zlib', bytes, (piece) => {
        environment.checkDeadline();
        checkDecompressedBytes((size += piece.length), currentLimits());
        output.append(piece);
      });
    });
    return [result];
  },
});
