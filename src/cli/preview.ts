// A tensor as a person wants to read it.
import { isBigInt, isFloat } from '../core/dtype.js';
import { formatSpec, range, stridesOf } from '../core/shape.js';
import type { Tensor } from '../core/tensor.js';
import { jsonReader } from './json.js';
import { bold, dim, printable } from './text.js';

/** A larger tensor is shown by the ends of each dimension. */
const MAX_WHOLE = 200;
const EDGE = 3;
const MAX_ROWS = 40;
const MAX_STRING = 60;
const WIDTH = 100;
const GAP = -1;

function cellReader(tensor: Tensor): (index: number) => string {
  const read = jsonReader(tensor);
  return (i) => {
    const value = read(i);
    if (isBigInt(tensor.dtype) || isFloat(tensor.dtype)) return String(value);
    const text = printable(JSON.stringify(value));
    return text.length > MAX_STRING ? `${text.slice(0, MAX_STRING)}...` : text;
  };
}

function valueLines(tensor: Tensor): string[] {
  const { shape, size } = tensor;
  const read = cellReader(tensor);
  if (!shape.length || !size) return [size ? read(0) : '(empty)'];
  const strides = stridesOf(shape);
  const shown = shape.map((length) =>
    size > MAX_WHOLE && length > 2 * EDGE ? [...range(EDGE), GAP, ...range(EDGE, length - EDGE)] : range(length),
  );

  // One row for each run along the last dimension, labelled with its other indices.
  let labels: number[][] = [[]];
  for (const indices of shown.slice(0, -1)) {
    labels = labels
      .flatMap((label) => (label.includes(GAP) ? [label] : indices.map((i) => [...label, i])))
      .slice(0, MAX_WHOLE + 1);
  }
  if (size > MAX_WHOLE && labels.length > MAX_ROWS) labels = [...labels.slice(0, MAX_ROWS), [GAP]];
  const rows = labels.map((label) => {
    if (label.includes(GAP)) return { label: '...', cells: [] };
    const start = label.reduce((offset, index, axis) => offset + index * strides[axis], 0);
    return {
      label: label.length ? `[${label.join(', ')}]` : '',
      cells: shown.at(-1)!.map((i) => (i === GAP ? '...' : read(start + i))),
    };
  });

  const labelWidth = Math.max(...rows.map(({ label }) => label.length));
  const cellWidth = Math.max(...rows.flatMap(({ cells }) => cells.map((cell) => cell.length)));
  const perLine = Math.max(1, Math.floor((WIDTH - labelWidth) / (cellWidth + 2)));
  return rows.flatMap(({ label, cells }) =>
    range(Math.max(1, Math.ceil(cells.length / perLine))).map((line) => {
      const padded = cells.slice(line * perLine, (line + 1) * perLine).map((cell) => cell.padStart(cellWidth));
      return [...(labelWidth ? [dim((line ? '' : label).padEnd(labelWidth))] : []), ...padded].join('  ');
    }),
  );
}

export const preview = (name: string, tensor: Tensor): string[] => [
  `${bold(printable(name))}  ${formatSpec(tensor)}`,
  ...valueLines(tensor).map((line) => `  ${line}`.trimEnd()),
];
