import { nestedText, numberFormatter } from '../../core/debug-string.js';
import { kindOf } from '../../core/dtype.js';
import { stridesOf } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { byteString, decodeText, encodeText, fromByteString } from '../../core/text.js';
import { opaquesOf, stringsOf } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { checkTextLength, MAX_TEXT_LENGTH } from './bytes.js';
import { StringsBuilder } from './strings-builder.js';

const ESCAPES = new Map([
  ['\n', 'n'],
  ['\r', 'r'],
  ['\t', 't'],
  ['"', '"'],
  ["'", "'"],
  ['\\', '\\'],
]);

/** C's escapes, which leave bytes above ASCII alone. */
const escaped = (bytes: Uint8Array): string =>
  byteString(bytes).replace(
    /[^ -~\x80-\xff]|["'\\]/g,
    (character) => `\\${ESCAPES.get(character) ?? character.charCodeAt(0).toString(8).padStart(3, '0')}`,
  );

/** Gives each element as TensorFlow prints it, in a byte string. */
function elementPrinter(tensor: Tensor, quote: string): (index: number) => string {
  if (tensor.dtype === 'string') return (i) => quote + escaped(stringsOf(tensor)[i]) + quote;
  if (kindOf(tensor.dtype) === 'opaque') return (i) => byteString(encodeText(opaquesOf(tensor)[i].describe()));
  return numberFormatter(tensor);
}

/** The first `count` values, or all if that is negative, with brackets around each inner dimension. */
export function leadingValues(tensor: Tensor, count: number): string {
  const [print, { shape, size }] = [elementPrinter(tensor, ''), tensor];
  const limit = count < 0 ? size : Math.min(count, size);
  const rowSizes = stridesOf(shape).slice(0, -1);
  const brackets = (bracket: string, at: number): string =>
    bracket.repeat(rowSizes.filter((row) => at % row === 0).length);
  let text = '';
  for (let i = 0; i < limit; i++) {
    text += (brackets('[', i) || (i ? ' ' : '')) + print(i) + brackets(']', i + 1);
    checkTextLength(text.length);
  }
  const open = rowSizes.filter((row) => limit % row).length;
  if (open && limit % shape.at(-1)!) text += '...';
  return decodeText(fromByteString(text + ']'.repeat(open) + (limit < size ? '...' : '')));
}

/** The text around the placeholders, as byte strings. */
function templateParts({ template, placeholder, T }: AttrsOf<'StringFormat'>): string[] {
  const parts = byteString(encodeText(template)).split(byteString(encodeText(placeholder)));
  if (parts.length - 1 !== T.length) {
    throw invalidArgument(`the template has ${parts.length - 1} placeholders, but there are ${T.length} inputs`);
  }
  return parts;
}

implementOp('StringFormat', {
  shape({ attrs }) {
    templateParts(attrs);
    return [[]];
  },
  kernel({ attrs }, inputs) {
    const [first, ...parts] = templateParts(attrs);
    const edgeItems = attrs.summarize < 0 ? Infinity : attrs.summarize;
    const output = new StringsBuilder([]);
    output.appendByteString(first);
    inputs.forEach((input, i) => {
      const text = nestedText(input, elementPrinter(input, '"'), input.size && edgeItems, MAX_TEXT_LENGTH);
      checkTextLength(text.length);
      output.appendByteString(text + parts[i]);
    });
    output.end();
    return [output.finish()];
  },
});
