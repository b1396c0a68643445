// Text encodings, one character at a time, for callers that need each character's place and each error.
import { invalidArgument } from '../core/status.js';

/** What stands for bytes that are no character. */
export const MALFORMED = -1;

export const isScalarValue = (code: number): boolean => code >= 0 && code <= 0x10ffff && code >> 11 !== 0x1b;

export const fromSurrogates = (high: number, low: number): number => 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);

/** Gives the code point at `at`, or `MALFORMED`, and sets `read.length` to the number of its bytes. */
type Reader = (bytes: Uint8Array, at: number, read: { length: number }) => number;

/** A malformed sequence is as long as it could have been the start of a good one. */
export const readUtf8: Reader = (bytes, at, read) => {
  const lead = bytes[at];
  read.length = 1;
  if (lead < 0x80) return lead;
  if (lead < 0xc2 || lead > 0xf4) return MALFORMED;
  const length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  let code = lead & (0x7f >> length);
  let least = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80;
  let greatest = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf;
  for (; read.length < length; read.length++, least = 0x80, greatest = 0xbf) {
    const byte = at + read.length < bytes.length ? bytes[at + read.length] : 0;
    if (byte < least || byte > greatest) return MALFORMED;
    code = (code << 6) | (byte & 0x3f);
  }
  return code;
};

function unitAt(bytes: Uint8Array, at: number, width: number, isBig: boolean): number {
  let unit = 0;
  for (let i = 0; i < width; i++) unit = unit * 256 + bytes[at + (isBig ? i : width - 1 - i)];
  return unit;
}

/** UTF-16 or UTF-32, by the bytes in a unit. */
function wideReader(width: number, isBig: boolean): Reader {
  return (bytes, at, read) => {
    read.length = Math.min(width, bytes.length - at);
    if (read.length < width) return MALFORMED;
    const unit = unitAt(bytes, at, width, isBig);
    if (width === 4 || unit >> 10 !== 0x36) return isScalarValue(unit) ? unit : MALFORMED;
    if (at + 4 > bytes.length) {
      read.length = bytes.length - at;
      return MALFORMED;
    }
    const second = unitAt(bytes, at + 2, 2, isBig);
    if (second >> 10 !== 0x37) return MALFORMED;
    read.length = 4;
    return fromSurrogates(unit, second);
  };
}

function singleByteReader(limit: number): Reader {
  return (bytes, at, read) => {
    read.length = 1;
    return bytes[at] < limit ? bytes[at] : MALFORMED;
  };
}

/** Calls `visit` with each code point, or `MALFORMED`, and the offset of its first byte. */
export type Decoder = (bytes: Uint8Array, visit: (code: number, start: number) => void) => void;

function decoderOf(reader: Reader, skipped = 0): Decoder {
  const read = { length: 0 };
  return (bytes, visit) => {
    // A byte-order mark counts as part of the character after it.
    for (let at = skipped, start = 0; at < bytes.length; start = at += read.length)
      visit(reader(bytes, at, read), start);
  };
}

/** Takes the byte order from a leading mark, and is big-endian without one. */
function markedDecoder(width: number): Decoder {
  return (bytes, visit) => {
    const order = [true, false].find((isBig) => unitAt(bytes, 0, width, isBig) === 0xfeff);
    decoderOf(wideReader(width, order ?? true), order === undefined ? 0 : width)(bytes, visit);
  };
}

/** Other encodings are the platform's, which is given one byte at a time to see where characters end. */
function platformDecoder(name: string): Decoder {
  let decoder: TextDecoder;
  try {
    decoder = new TextDecoder(name);
  } catch {
    throw invalidArgument(`the encoding '${name}' is unknown`);
  }
  return (bytes, visit) => {
    for (let start = 0, end = 1; end <= bytes.length; end++) {
      let characters: string[];
      try {
        characters = [...decoder.decode(bytes.subarray(end - 1, end), { stream: true })];
      } catch {
        // Node has room for two characters from one byte, and one that spoils a longer sequence gives more.
        decoder = new TextDecoder(name);
        characters = [...decoder.decode(bytes.subarray(start, end), { stream: true })];
      }
      if (end === bytes.length) characters.push(...decoder.decode());
      characters.forEach((character, i) =>
        visit(character === '\ufffd' ? MALFORMED : character.codePointAt(0)!, i ? end - 1 : start),
      );
      if (characters.length) start = end;
    }
  };
}

/** As in ICU, case and punctuation in the name do not matter. */
export function decoderNamed(name: string): Decoder {
  const key = name.toLowerCase().replace(/[^a-z\d]/g, '');
  if (key === 'utf8') return decoderOf(readUtf8);
  const [, bits, order] = /^utf(16|32)(be|le)?$/.exec(key) ?? [];
  if (bits) return order ? decoderOf(wideReader(Number(bits) / 8, order === 'be')) : markedDecoder(Number(bits) / 8);
  // The web's standard reads both of these as Windows-1252.
  if (/^(us)?ascii$/.test(key)) return decoderOf(singleByteReader(0x80));
  if (/^(iso88591(1987)?|latin1|l1|cp819|ibm819)$/.test(key)) return decoderOf(singleByteReader(0x100));
  return platformDecoder(name);
}

export interface ByteSink {
  appendByte(byte: number): void;
}

function writeUnit(unit: number, width: number, sink: ByteSink): void {
  for (let shift = 8 * width - 8; shift >= 0; shift -= 8) sink.appendByte((unit >> shift) & 0xff);
}

/** Each writes one scalar value. */
export const ENCODERS = {
  'UTF-8'(code: number, sink: ByteSink): void {
    const trail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    sink.appendByte(trail ? ((0xff80 >> trail) | (code >> (6 * trail))) & 0xff : code);
    for (let i = trail - 1; i >= 0; i--) sink.appendByte(0x80 | ((code >> (6 * i)) & 0x3f));
  },
  'UTF-16-BE'(code: number, sink: ByteSink): void {
    if (code > 0xffff) writeUnit(0xd800 + ((code - 0x10000) >> 10), 2, sink);
    writeUnit(code > 0xffff ? 0xdc00 + (code & 0x3ff) : code, 2, sink);
  },
  'UTF-32-BE': (code: number, sink: ByteSink): void => writeUnit(code, 4, sink),
};
