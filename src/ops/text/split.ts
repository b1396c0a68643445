import { pushElement } from '../../core/elements.js';
import { allocateArray } from '../../core/meter.js';
import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { encodeText } from '../../core/text.js';
import { stringOf, stringsOf, vector } from '../../core/values.js';
import type { ShapeFunction } from '../../kernel/definition.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { checkedSplits } from '../ragged/splits.js';
import { indexOfBytes, isSpace, substring } from './bytes.js';
import { sparseRows } from './sparse-rows.js';
import { StringsBuilder } from './strings-builder.js';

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

/** Calls `visit` for each run of n-grams in a row of `length` tokens: the first starts `padding` before the row. */
function forEachNGramRun(
  { ngram_widths: widths, pad_width: padWidth, preserve_short_sequences: keepsShort }: AttrsOf<'StringNGrams'>,
  length: number,
  visit: (width: number, padding: number, count: number) => void,
): void {
  let isShort = true;
  for (const width of widths) {
    const padding = Math.min(padWidth < 0 ? width - 1 : padWidth, width - 1);
    const count = length + 2 * padding - width + 1;
    if (count > 0) visit(width, padding, count);
    isShort &&= count <= 0;
  }
  if (!isShort || !keepsShort || !length) return;
  if (padWidth < 0) throw invalidArgument('pad_width must not be negative when a short sequence is preserved');
  visit(length + 2 * padWidth, padWidth, 1);
}

implementOp('StringNGrams', {
  shape({ inputs: [data, splits] }) {
    withRank(data.shape, 1, 'the data');
    return [[-1], withRank(splits.shape, 1, 'the splits')];
  },
  kernel({ attrs, environment }, [data, dataSplits]) {
    if (attrs.ngram_widths.some((width) => width <= 0)) {
      throw invalidArgument(`ngram_widths must be positive, but are [${attrs.ngram_widths.join(', ')}]`);
    }
    const tokens = stringsOf(data);
    const rows = dataSplits.size ? checkedSplits(dataSplits) : [];
    if (rows.length && rows.at(-1) !== tokens.length) {
      throw invalidArgument(`the splits end at ${rows.at(-1)}, but there are ${tokens.length} tokens`);
    }
    const splits = allocateArray(Float64Array, rows.length);
    for (let row = 1; row < rows.length && tokens.length; row++) {
      splits[row] = splits[row - 1];
      forEachNGramRun(attrs, rows[row] - rows[row - 1], (_width, _padding, count) => (splits[row] += count));
    }
    const output = new StringsBuilder([splits.at(-1) ?? 0]);
    const [separator, leftPad, rightPad] = [attrs.separator, attrs.left_pad, attrs.right_pad].map(encodeText);
    for (let row = 1; row < rows.length && tokens.length; row++) {
      const [start, end] = [rows[row - 1], rows[row]];
      forEachNGramRun(attrs, end - start, (width, padding, count) => {
        output.reserve(count * (width - 1) * separator.length);
        for (let first = start - padding, stop = first + count; first < stop; first++) {
          if (width > 64 || first % 4096 === 0) environment.checkDeadline();
          for (let i = first; i < first + width; i++) {
            if (i > first) output.append(separator);
            output.append(i < start ? leftPad : i < end ? tokens[i] : rightPad);
          }
          output.end();
        }
      });
    }
    return [output.finish(), vector(attrs.Tsplits, splits)];
  },
});
