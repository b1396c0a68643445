import { allocateElements } from '../../core/elements.js';
import { allocateArray } from '../../core/meter.js';
import { addDims, multiplyDims, withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numbersOf, stringsOf, vector, wordsOf } from '../../core/values.js';
import {
  decoderNamed,
  ENCODERS,
  fromSurrogates,
  isScalarValue,
  MALFORMED,
  type Decoder,
} from '../../formats/unicode.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { raggedOf } from '../ragged/splits.js';
import { SCRIPT_RUNS } from './generated/scripts.js';
import { mapStrings, StringsBuilder } from './strings-builder.js';

const MAX_CODE_POINT = 0x10ffff;

function checkReplacement(code: number): void {
  if (code < 0 || code > MAX_CODE_POINT) throw invalidArgument(`replacement_char ${code} is not a code point`);
}

/** A decoder that deals with errors as the attrs say, and so gives only code points. */
function decoderFor(attrs: AttrsOf<'UnicodeDecode' | 'UnicodeTranscode'>, isStrictOnControls: boolean): Decoder {
  const { errors, input_encoding: encoding, replacement_char: replacement } = attrs;
  checkReplacement(replacement);
  const decode = decoderNamed(encoding);
  const lastBad = attrs.replace_control_characters ? 0x1f : MALFORMED;
  return (bytes, visit) =>
    decode(bytes, (code, start) => {
      if (code > lastBad) visit(code, start);
      else if (errors === 'strict' && (code === MALFORMED || isStrictOnControls)) {
        throw invalidArgument(
          `byte ${start} is ${code === MALFORMED ? `not valid ${encoding}` : 'a control character'}`,
        );
      } else if (errors !== 'ignore') visit(replacement, start);
    });
}

implementOp(['UnicodeDecode', 'UnicodeDecodeWithOffsets'], {
  shape: ({ inputs, outputTypes }) => outputTypes.map((_, i) => [i ? -1 : addDims(multiplyDims(inputs[0].shape), 1)]),
  kernel({ attrs, op }, [input]) {
    const [decode, strings] = [decoderFor(attrs, false), stringsOf(input)];
    const capacity = strings.reduce((sum, text) => sum + text.length, 0);
    const [codes, starts] = [allocateElements('int32', capacity), allocateElements('uint32', capacity)];
    const splits = allocateArray(Float64Array, strings.length + 1);
    let count = 0;
    const add = (code: number, start: number): void => {
      codes[count] = code;
      starts[count++] = start;
    };
    strings.forEach((text, row) => {
      decode(text, add);
      splits[row + 1] = count;
    });
    const results = [vector(attrs.Tsplits, splits), vector('int32', codes.subarray(0, count))];
    if (op.outputs.length === results.length) return results;
    const offsets = Tensor.allocate('int64', [count]);
    for (let i = 0, words = wordsOf(offsets); i < count; i++) words[2 * i] = starts[i];
    return [...results, offsets];
  },
});

/** A replacement may be half of a surrogate pair, which no encoding can hold. */
const encodable = (code: number): number => (isScalarValue(code) ? code : 0xfffd);

implementOp('UnicodeTranscode', {
  shape: unchangedShapes,
  kernel({ attrs }, [input]) {
    const [decode, encode] = [decoderFor(attrs, true), ENCODERS[attrs.output_encoding]];
    return [mapStrings(input, (text, output) => decode(text, (code) => encode(encodable(code), output)))];
  },
});

const isCharacter = (code: number): boolean =>
  isScalarValue(code) && (code & 0xfffe) !== 0xfffe && (code < 0xfdd0 || code > 0xfdef);

implementOp('UnicodeEncode', {
  shape({ inputs: [values, splits] }) {
    withRank(values.shape, 1, 'the values');
    const [length] = withRank(splits.shape, 1, 'the splits');
    if (!length) throw invalidArgument('the splits must not be empty');
    return [[Math.max(length - 1, -1)]];
  },
  kernel({ attrs }, [values, rowSplits]) {
    checkReplacement(attrs.replacement_char);
    withRank(values.shape, 1, 'the values');
    const [codes, [splits]] = [numbersOf(values), raggedOf([rowSplits, values]).splits];
    const [output, encode] = [new StringsBuilder([splits.length - 1]), ENCODERS[attrs.output_encoding]];
    for (let row = 1; row < splits.length; row++) {
      for (let i = splits[row - 1]; i < splits[row]; i++) {
        if (isCharacter(codes[i])) encode(codes[i], output);
        else if (attrs.errors === 'replace') encode(encodable(attrs.replacement_char), output);
        else if (attrs.errors === 'strict')
          throw invalidArgument(`${codes[i]} at index ${i} is not a Unicode character`);
        // Despite its name, 'ignore' drops only what is out of range. Surrogates pair up where they can.
        else if (i + 1 < splits[row] && codes[i] >> 10 === 0x36 && codes[i + 1] >> 10 === 0x37) {
          encode(fromSurrogates(codes[i], codes[++i]), output);
        } else if (codes[i] >= 0 && codes[i] <= MAX_CODE_POINT) {
          encode(attrs.output_encoding === 'UTF-8' ? encodable(codes[i]) : codes[i], output);
        }
      }
      output.end();
    }
    return [output.finish()];
  },
});

let scripts: Uint8Array | undefined;

function expandScripts(): Uint8Array {
  const table = new Uint8Array(MAX_CODE_POINT + 1);
  const runs = SCRIPT_RUNS.split(' ').map((digits) => parseInt(digits, 36));
  let start = 0;
  for (const run of runs) table.fill(run & 0xff, start, (start += run >> 8));
  return table;
}

implementOp('UnicodeScript', {
  shape: unchangedShapes,
  kernel(_, [input]) {
    const table = (scripts ??= expandScripts());
    const codes = input.elements as Int32Array;
    return [
      Tensor.wrap(
        'int32',
        input.shape,
        codes.map((code) => table[code] ?? -1),
      ),
    ];
  },
});
