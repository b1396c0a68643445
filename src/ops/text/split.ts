import { pushElement } from '../../core/elements.js';
import { allocateArray } from '../../core/meter.js';
import { withRank } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { stringOf, stringsOf } from '../../core/values.js';
import type { ShapeFunction } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import { indexOfBytes, isSpace, substring } from './bytes.js';
import { sparseRows } from '../sparse/from-splits.js';

/** Adds the pieces of `text` to `tokens`. */
type Splitter = (text: Uint8Array, tokens: Uint8Array[]) => void;

function splitAll(input: Tensor, split: Splitter): Tensor[] {
  withRank(input.shape, 1, 'the input');
  const tokens: Uint8Array[] = [];
  const splits = allocateArray(Float64Array, input.size + 1);
  stringsOf(input).forEach((text, row) => {
    split(text, tokens);
    splits[row + 1] = tokens.length;
  });
  return sparseRows(Tensor.wrap('string', [tokens.length], tokens), splits);
}

const intoBytes: Splitter = (text, tokens) => {
  for (let i = 0; i < text.length; i++) pushElement(tokens, substring(text, i, i + 1));
};

function atAnyOf(delimiters: Uint8Array, skipEmpty: boolean): Splitter {
  const isDelimiter = new Uint8Array(256);
  for (const byte of delimiters) isDelimiter[byte] = 1;
  return (text, tokens) => {
    if (!text.length) return;
    for (let start = 0, at = 0; at <= text.length; at++) {
      if (at < text.length && !isDelimiter[text[at]]) continue;
      if (at > start || !skipEmpty) pushElement(tokens, substring(text, start, at));
      start = at + 1;
    }
  };
}

function atSpaces(maxSplits: number): Splitter {
  return (text, tokens) => {
    for (let at = 0, count = 0; ; count++) {
      while (at < text.length && isSpace(text[at])) at++;
      const start = at;
      if (count === maxSplits) return pushElement(tokens, substring(text, start, text.length));
      if (at === text.length) return;
      while (at < text.length && !isSpace(text[at])) at++;
      pushElement(tokens, substring(text, start, at));
    }
  };
}

function atSeparator(separator: Uint8Array, maxSplits: number): Splitter {
  return (text, tokens) => {
    for (let start = 0, count = 0; ; count++) {
      const end = count === maxSplits ? -1 : indexOfBytes(text, separator, start);
      pushElement(tokens, substring(text, start, end < 0 ? text.length : end));
      if (end < 0) return;
      start = end + separator.length;
    }
  };
}

const splitShapes: ShapeFunction<unknown> = ({ inputs }) => {
  withRank(inputs[0].shape, 1, 'the input');
  withRank(inputs[1].shape, 0, 'the separator');
  return [[-1, 2], [-1], [2]];
};

implementOp('StringSplit', {
  shape: splitShapes,
  kernel({ attrs }, [input, delimiter]) {
    const delimiters = stringOf(delimiter, 'the delimiter');
    return splitAll(input, delimiters.length ? atAnyOf(delimiters, attrs.skip_empty) : intoBytes);
  },
});

implementOp('StringSplitV2', {
  shape: splitShapes,
  kernel({ attrs: { maxsplit } }, [input, sep]) {
    const separator = stringOf(sep, 'the separator');
    if (maxsplit === 0) return splitAll(input, (text, tokens) => tokens.push(text));
    return splitAll(input, separator.length ? atSeparator(separator, maxsplit) : atSpaces(maxsplit));
  },
});
