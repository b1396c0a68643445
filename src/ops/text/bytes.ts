// Small facts about strings of bytes.
import { checkDeadline } from '../../core/meter.js';
import { resourceExhausted } from '../../core/status.js';

/** Space, tab, line feed, vertical tab, form feed and carriage return. */
export const isSpace = (byte: number): boolean => byte === 32 || (byte >= 9 && byte <= 13);

/** Whether a byte continues a UTF-8 sequence. */
export const isTrailByte = (byte: number): boolean => (byte & 0xc0) === 0x80;

const EMPTY = new Uint8Array(0);
let singleBytes: Uint8Array[] | undefined;

/** Part of a string, without a copy. Splitting text into bytes is common, so one-byte strings are made only once. */
export function substring(text: Uint8Array, from: number, to: number): Uint8Array {
  if (to - from === text.length) return text;
  if (to - from > 1) return new Uint8Array(text.buffer, text.byteOffset + from, to - from);
  singleBytes ??= Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte));
  return to > from ? singleBytes[text[from]] : EMPTY;
}

const LONG_MATCH = 256;

/** The first place from `from` on where `part`, which is not empty, occurs in `text`; -1 if there is none. */
export function indexOfBytes(text: Uint8Array, part: Uint8Array, from: number): number {
  for (let at = from; at + part.length <= text.length; at++) {
    let i = 0;
    while (i < part.length && text[at + i] === part[i]) i++;
    if (i === part.length) return at;
    // Long matches that come to nothing make the search quadratic.
    if (i > LONG_MATCH) checkDeadline();
  }
  return -1;
}

/** JavaScript's strings are shorter than its byte arrays. */
export const MAX_TEXT_LENGTH = 2 ** 27;

/** Refuses what is too long to be handled as a JavaScript string. */
export function checkTextLength(length: number): void {
  if (length > MAX_TEXT_LENGTH) throw resourceExhausted(`a text of ${length} bytes is too long`);
}
