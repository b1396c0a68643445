// Base64 with the alphabet that is safe in URLs.
import { base64Decode, base64Encode } from '@bufbuild/protobuf/wire';
import { invalidArgument } from '../../core/status.js';
import { byteString } from '../../core/text.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { checkTextLength } from './bytes.js';
import { mapStrings } from './strings-builder.js';

implementOp('EncodeBase64', {
  shape: unchangedShapes,
  kernel: ({ attrs }, [input]) => [
    mapStrings(input, (bytes, output) => {
      checkTextLength(bytes.length);
      const text = base64Encode(bytes, 'url');
      output.appendByteString(attrs.pad ? text.padEnd(4 * Math.ceil(text.length / 4), '=') : text);
    }),
  ],
});

implementOp('DecodeBase64', {
  shape: unchangedShapes,
  kernel: (_, [input]) => [
    mapStrings(input, (bytes, output) => {
      checkTextLength(bytes.length);
      const padded = byteString(bytes);
      const text = padded.length % 4 ? padded : padded.replace(/==?$/, '');
      const stray = /[^\w-]/.exec(text);
      if (stray) {
        throw invalidArgument(
          `${JSON.stringify(stray[0])} at offset ${stray.index} is not web-safe base64, which has - and _ for + and /`,
        );
      }
      if (text.length % 4 === 1) throw invalidArgument(`base64 cannot be ${text.length} characters long`);
      output.append(base64Decode(text));
    }),
  ],
});
