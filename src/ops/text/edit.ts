// Ops that measure, cut or change each string by itself.
import { broadcasted } from '../../core/movement.js';
import { broadcastShapes, mergeShapes, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { decodeText, encodeText } from '../../core/text.js';
import { numbersOf, stringsOf, vector } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import type { Operand } from '../array/operands.js';
import { checkTextLength, isSpace, isTrailByte, substring } from './bytes.js';
import { mapStrings } from './strings-builder.js';

function countCharacters(text: Uint8Array): number {
  let count = 0;
  for (let i = 0; i < text.length; i++) if (!isTrailByte(text[i])) count++;
  return count;
}

implementOp('StringLength', {
  shape: unchangedShapes,
  kernel({ attrs }, [input]) {
    const lengths = stringsOf(input).map(attrs.unit === 'BYTE' ? (text) => text.length : countCharacters);
    return [vector('int32', lengths).reshaped(input.shape)];
  },
});

function strip(text: Uint8Array): Uint8Array {
  let [start, end] = [0, text.length];
  while (start < end && isSpace(text[start])) start++;
  while (start < end && isSpace(text[end - 1])) end--;
  return substring(text, start, end);
}

implementOp('StringStrip', {
  shape: unchangedShapes,
  kernel: (_, [input]) => [Tensor.wrap('string', input.shape, stringsOf(input).map(strip))],
});

/** `firstLetter` starts the ASCII letters that change. */
function implementCase(op: 'StringLower' | 'StringUpper', firstLetter: number, change: (text: string) => string): void {
  implementOp(op, {
    shape: unchangedShapes,
    kernel({ attrs: { encoding } }, [input]) {
      if (encoding && encoding !== 'utf-8') throw invalidArgument(`encoding must be '' or 'utf-8', not '${encoding}'`);
      const result = mapStrings(input, (text, output) => {
        if (!encoding) {
          for (let i = 0; i < text.length; i++) {
            output.appendByte(text[i] >= firstLetter && text[i] < firstLetter + 26 ? text[i] ^ 32 : text[i]);
          }
          return;
        }
        checkTextLength(text.length);
        // TensorFlow passes a C string to ICU, so the text ends at its first zero byte.
        const end = text.indexOf(0);
        output.append(encodeText(change(decodeText(end < 0 ? text : text.subarray(0, end)))));
      });
      return [result];
    },
  });
}

implementCase('StringLower', 65, (text) => text.toLowerCase());
implementCase('StringUpper', 97, (text) => text.toUpperCase());

/** The offset `count` characters after `at`, or before it if `count` is negative; -1 if the text ends first. */
function stepCharacters(text: Uint8Array, at: number, count: number): number {
  for (; count > 0 && at < text.length; count--) {
    do at++;
    while (at < text.length && isTrailByte(text[at]));
  }
  for (; count < 0 && at > 0; count++) {
    do at--;
    while (at > 0 && isTrailByte(text[at]));
  }
  return count ? -1 : at;
}

function stepBytes(text: Uint8Array, at: number, count: number): number {
  return at + count < 0 || at + count > text.length ? -1 : at + count;
}

function substrShape([input, pos, len]: readonly Operand[]): PartialShape {
  return broadcastShapes(input.shape, mergeShapes(pos.shape, len.shape, 'the shapes of pos and len'));
}

implementOp('Substr', {
  shape: ({ inputs }) => [substrShape(inputs)],
  kernel({ attrs }, inputs) {
    const result = Tensor.allocate('string', substrShape(inputs)!);
    const [input, pos, len] = inputs.map((operand) => broadcasted(operand, result.shape));
    const [positions, lengths, pieces] = [numbersOf(pos), numbersOf(len), result.elements];
    const step = attrs.unit === 'BYTE' ? stepBytes : stepCharacters;
    stringsOf(input).forEach((text, i) => {
      const start = step(text, positions[i] < 0 ? text.length : 0, positions[i]);
      if (step === stepCharacters && positions[i] < 0 && lengths[i] < 0) {
        throw invalidArgument(`pos ${positions[i]} and len ${lengths[i]} cannot both be negative with unit UTF8_CHAR`);
      }
      if (start < 0) throw invalidArgument(`pos ${positions[i]} is out of range for the string at index ${i}`);
      // A negative length takes the rest of the bytes, but no characters.
      const end = lengths[i] >= 0 ? step(text, start, lengths[i]) : step === stepBytes ? -1 : start;
      pieces[i] = substring(text, start, end < 0 ? text.length : end);
    });
    return [result];
  },
});
