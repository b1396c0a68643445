// RE2's matching of byte strings. In RE2, a byte that is not UTF-8 matches nothing; in re2js, it reads as U+FFFD.
import type { Matcher, RE2JS } from 're2js';
import { loadRe2 } from '#re2';
import { charge, checkDeadline } from '../../core/meter.js';
import { invalidArgument, messageOf, unimplemented } from '../../core/status.js';
import { decodeText } from '../../core/text.js';
import { readUtf8 } from '../../formats/unicode.js';
import { checkTextLength, isTrailByte } from './bytes.js';
import { quoted } from './numbers.js';
import { bytesToFindGroups, heapToCompile, heapToParse } from './pattern-cost.js';

/** The same length as the surrogates and overlong forms that RE2 takes for characters, and in no Unicode class. */
const STAND_INS = [
  [0xef, 0xbf, 0xbf],
  [0xf4, 0x8f, 0xbf, 0xbf],
];

/** A match may go through all of a pattern's `searchBytes` for each byte of the text. */
const [LARGE_SEARCH_BYTES, LONG_SEARCH_BYTES] = [2 ** 15, 2 ** 29];

interface Subject {
  /** The text as valid UTF-8 of the same length, with zeros for stray bytes. */
  readonly bytes: Uint8Array;
  /** Where the stray bytes are. */
  readonly strays: number[];
}

function subjectOf(text: Uint8Array): Subject {
  let bytes = text;
  const strays: number[] = [];
  const read = { length: 0 };
  for (let at = 0; at < text.length; at++) {
    if (text[at] < 0x80) continue;
    if (readUtf8(text, at, read) >= 0) {
      at += read.length - 1;
      continue;
    }
    if (bytes === text) bytes = new Uint8Array(text);
    const standIn = text[at] >= 0xe0 && text[at] <= 0xf4 ? STAND_INS[text[at] < 0xf0 ? 0 : 1] : undefined;
    if (standIn?.every((_, i) => !i || isTrailByte(text[at + i]))) {
      bytes.set(standIn, at);
      at += standIn.length - 1;
    } else {
      checkTextLength(8 * strays.push(at));
      bytes[at] = 0;
    }
  }
  return { bytes, strays };
}

/** Finds the matches in one text, from left to right. */
export class Search {
  readonly #subject: Subject;
  /** No match spans a stray byte, so each stretch between two is searched alone. This is the current one. */
  #stretch = 0;
  #offset = 0;
  #matcher: Matcher | undefined;

  constructor(
    private readonly pattern: Pattern,
    text: Uint8Array,
  ) {
    this.#subject = subjectOf(text);
  }

  find(from: number): boolean {
    const { bytes, strays } = this.#subject;
    for (; this.#stretch <= strays.length; this.#stretch++, this.#matcher = undefined) {
      const [before, after] = [strays[this.#stretch - 1] ?? -1, strays.at(this.#stretch)];
      if (from > (after ?? bytes.length)) continue;
      // The stray bytes at its ends stay in view, so that anchors do not match there.
      this.#offset = Math.max(before, 0);
      this.#matcher ??=
        after === undefined
          ? this.pattern.whole.matcher(this.pattern.timed(before < 0 ? bytes : bytes.subarray(before)))
          : this.pattern.leavingOne.matcher(this.pattern.timed(bytes.subarray(this.#offset, after + 1)));
      if (this.#matcher.find(Math.max(from, before + 1) - this.#offset)) return true;
    }
    return false;
  }

  /** Where the character at `at` ends. */
  after(at: number): number {
    do at++;
    while (isTrailByte(this.#subject.bytes[at]));
    return at;
  }

  /** Where a group of the last match starts. One that took no part is empty. */
  start(group: number): number {
    return this.#offset + this.#matcher!.start(group + this.#addedGroups);
  }

  end(group: number): number {
    return this.#offset + this.#matcher!.end(group + this.#addedGroups);
  }

  get #addedGroups(): number {
    return this.#stretch < this.#subject.strays.length ? 1 : 0;
  }
}

export class Pattern {
  readonly whole: RE2JS;
  readonly heapBytes: number;
  /** What a search takes besides, since it keeps track of the groups. */
  readonly searchBytes: number;
  #leavingOne: RE2JS | undefined;

  constructor(readonly source: Uint8Array) {
    if (subjectOf(source).bytes !== source) throw invalidArgument(`the pattern ${quoted(source)} is not UTF-8`);
    charge(0, heapToParse(source.length));
    const text = decodeText(source);
    const programBytes = heapToCompile(text);
    charge(0, programBytes);
    this.heapBytes = heapToParse(source.length) + programBytes;
    const engine = loadRe2();
    try {
      this.whole = engine.compile(text);
    } catch (error) {
      const fail = messageOf(error).includes('`\\C`') ? unimplemented : invalidArgument;
      throw fail(`cannot compile the pattern ${quoted(source)}: ${messageOf(error)}`);
    }
    this.searchBytes = bytesToFindGroups(this.whole.programSize(), this.whole.groupCount());
  }

  /** This pattern as group 1, where at least one character follows. */
  get leavingOne(): RE2JS {
    if (this.#leavingOne) return this.#leavingOne;
    charge(this.searchBytes, this.heapBytes);
    const source = this.whole.pattern();
    const endsInQuote = /\\Q(?![^]*\\E)/.test(source.replace(/\\Q[^]*?\\E|\\[^Q]/g, ''));
    return (this.#leavingOne = loadRe2().compile(`(${source}${endsInQuote ? '\\E' : ''})(?s:.)`));
  }

  matchesAll(text: Uint8Array): boolean {
    const { bytes, strays } = subjectOf(text);
    return !strays.length && this.whole.testExact(this.timed(bytes));
  }

  /** re2js cannot be interrupted, so where one match may take long, reading the text checks the deadline. */
  timed(bytes: Uint8Array): Uint8Array {
    if (this.searchBytes < LARGE_SEARCH_BYTES || this.searchBytes * bytes.length < LONG_SEARCH_BYTES) return bytes;
    return new Proxy(bytes, {
      get(target, key): unknown {
        checkDeadline();
        const value: unknown = Reflect.get(target, key);
        return typeof value === 'function' ? value.bind(target) : value;
      },
    });
  }
}
