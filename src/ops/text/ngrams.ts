import { allocateArray } from '../../core/meter.js';
import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { encodeText } from '../../core/text.js';
import { stringsOf, vector } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { checkedSplits } from '../ragged/splits.js';
import { StringsBuilder } from './strings-builder.js';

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
