import { broadcastShapes, formatShape, mergeDims, range, unknownShape } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';

export interface EinsumLabels {
  /** The label of each dimension of each input. */
  inputs: number[][];
  output: number[];
  /** By label. A dimension of an ellipsis may have size 1 in place of its label's, and then broadcasts. */
  sizes: number[];
}

/** Stands for the ellipsis, so that every subscript is one character. */
const ELLIPSIS = '.';

function splitEquation(equation: string, inputCount: number): { inputs: string[]; output: string } {
  const sides = equation.split('->');
  if (sides.length !== 2) throw invalidArgument(`equation '${equation}' must have exactly one '->'`);
  const inputs = sides[0].split(',');
  if (inputs.length > 2) throw invalidArgument(`equation '${equation}' must have one or two inputs`);
  if (inputs.length !== inputCount) {
    throw invalidArgument(`equation '${equation}' has ${inputs.length} inputs, but ${inputCount} are given`);
  }
  const shorten = (subscripts: string): string => {
    if (!/^[a-zA-Z]*(\.\.\.[a-zA-Z]*)?$/.test(subscripts)) {
      throw invalidArgument(`'${subscripts}' in equation '${equation}' must be letters and at most one '...'`);
    }
    return subscripts.replace('...', ELLIPSIS);
  };
  return { inputs: inputs.map(shorten), output: shorten(sides[1]) };
}

/** The dimensions of an input that its ellipsis stands for. */
function ellipsisDims(subscripts: string, shape: Shape, input: number): Shape {
  const at = subscripts.indexOf(ELLIPSIS);
  const named = subscripts.length - (at < 0 ? 0 : 1);
  if (at < 0 ? shape.length !== named : shape.length < named) {
    throw invalidArgument(
      `input ${input} must have rank ${named}${at < 0 ? '' : ' or more'}, but has shape ${formatShape(shape)}`,
    );
  }
  return at < 0 ? [] : shape.slice(at, at + shape.length - named);
}

/** Numbers the dimensions of an equation, those of the ellipsis first. Unknown dimensions may be -1. */
export function parseEinsum(equation: string, shapes: readonly Shape[]): EinsumLabels {
  const subscripts = splitEquation(equation, shapes.length);
  const ellipses = shapes.map((shape, i) => ellipsisDims(subscripts.inputs[i], shape, i));
  const sizes = [...ellipses.reduce((a, b) => broadcastShapes(a, b))];
  const ellipsisRank = sizes.length;
  if (ellipsisRank && !subscripts.output.includes(ELLIPSIS)) {
    throw invalidArgument(`the output of '${equation}' needs a '...' for ${ellipsisRank} broadcast dimensions`);
  }
  const letters = [...new Set(subscripts.inputs.join('').replaceAll(ELLIPSIS, ''))];
  const labelsOf = (text: string, rank: number): number[] =>
    [...text].flatMap((letter) => {
      if (letter === ELLIPSIS) return range(rank, ellipsisRank - rank);
      if (!letters.includes(letter)) throw invalidArgument(`no input of '${equation}' has the label '${letter}'`);
      return ellipsisRank + letters.indexOf(letter);
    });
  const inputs = subscripts.inputs.map((text, i) => labelsOf(text, ellipses[i].length));
  inputs.forEach((labels, i) =>
    labels.forEach((label, axis) => {
      if (label < ellipsisRank) return;
      const what = `the dimensions labelled '${letters[label - ellipsisRank]}'`;
      sizes[label] = mergeDims(sizes[label] ?? -1, shapes[i][axis], what);
    }),
  );
  return { inputs, output: labelsOf(subscripts.output, ellipsisRank), sizes };
}

export function einsumShape(equation: string, shapes: readonly PartialShape[]): PartialShape {
  const subscripts = splitEquation(equation, shapes.length);
  const { output, sizes } = parseEinsum(
    equation,
    shapes.map((shape, i) => shape ?? unknownShape(subscripts.inputs[i].replace(ELLIPSIS, '').length)),
  );
  const isOpen = shapes.some((shape, i) => !shape && subscripts.inputs[i].includes(ELLIPSIS));
  return isOpen && subscripts.output.includes(ELLIPSIS) ? null : output.map((label) => sizes[label]);
}
