// Ops that translate indices and axes from one layout to another.
import { formatShape, normalizeAxis, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { fromNumbers, listOf } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { takeRows } from './gather.js';
import { bigListOf, type Operand } from './operands.js';

function unravelShape([{ shape }, dims]: readonly Operand[]): PartialShape {
  const [rank] = withRank(dims.shape, 1, 'dims');
  if (shape && shape.length > 1)
    throw invalidArgument(`indices must be a scalar or a vector, not ${formatShape(shape)}`);
  return shape && [rank, ...shape];
}

implementOp('UnravelIndex', {
  shape: ({ inputs }) => [unravelShape(inputs)],
  kernel(_, [indices, dims]) {
    const result = Tensor.allocate(indices.dtype, unravelShape([indices, dims])!);
    const sizes = bigListOf(dims);
    if (!indices.size) throw invalidArgument('indices must not be empty');
    if (sizes.some((size) => size <= 0)) throw invalidArgument(`dims must be positive, but is [${sizes.join(', ')}]`);
    const total = sizes.reduce((a, b) => a * b, 1n);
    bigListOf(indices).forEach((index, i) => {
      if (index < 0 || index >= total)
        throw invalidArgument(`index ${index} is out of bounds for dims [${sizes.join(', ')}]`);
      let rest = index;
      for (let axis = sizes.length - 1; axis >= 0; rest /= sizes[axis--]) {
        const coordinate = rest % sizes[axis];
        result.elements[axis * indices.size + i] = result.dtype === 'int64' ? coordinate : Number(coordinate);
      }
    });
    return [result];
  },
});

function formatsOf({ src_format: source, dst_format: target }: AttrsOf<'DataFormatDimMap'>): string[][] {
  const letters = (format: string): string => [...format].sort().join('');
  if (
    ![4, 5].includes(new Set(source).size) ||
    new Set(source).size < source.length ||
    letters(source) !== letters(target)
  ) {
    throw invalidArgument(`the formats must order the same 4 or 5 letters, but are '${source}' and '${target}'`);
  }
  return [[...source], [...target]];
}

implementOp('DataFormatDimMap', {
  shape: unchangedShapes,
  kernel({ attrs }, [x]) {
    const [source, target] = formatsOf(attrs);
    const axes = listOf(x).map((axis) => target.indexOf(source[normalizeAxis(axis, source.length)]));
    return [fromNumbers(x.dtype, x.shape, axes)];
  },
});

implementOp('DataFormatVecPermute', {
  shape: unchangedShapes,
  kernel({ attrs }, [x]) {
    const formats = formatsOf(attrs);
    const [length, width = 2, ...others] = x.shape;
    // A short vector has only the spatial dimensions.
    const isSpatial = length === formats[0].length - 2;
    const [source, target] = formats.map((format) => format.filter((letter) => !isSpatial || 'DHW'.includes(letter)));
    if (length !== source.length || width !== 2 || others.length) {
      throw invalidArgument(
        `x needs a value or a pair for each dimension of ${attrs.src_format}, or each spatial one, but has shape ${formatShape(x.shape)}`,
      );
    }
    const rows = target.map((letter) => source.indexOf(letter));
    return [takeRows(x, rows)];
  },
});
