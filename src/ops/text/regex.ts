import { charge } from '../../core/meter.js';
import { withRank } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { compareBytes, encodeText } from '../../core/text.js';
import { stringOf, stringsOf } from '../../core/values.js';
import type { KernelContext } from '../../kernel/context.js';
import type { ShapeFunction } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import { Pattern, Search } from './pattern.js';
import { mapStrings, type StringsBuilder } from './strings-builder.js';

const [BACKSLASH, ZERO] = [92, 48];

/** The latest patterns, newest last. No node keeps its own, since a graph could fill the heap that way. */
const patterns: Pattern[] = [];
const [MAX_PATTERNS, MAX_PATTERN_BYTES] = [64, 2 ** 27];

const keptBytes = (): number => patterns.reduce((sum, { heapBytes, searchBytes }) => sum + heapBytes + searchBytes, 0);

function compile(source: Uint8Array): Pattern {
  const known = patterns.findLast((pattern) => !compareBytes(pattern.source, source));
  if (known) return known;
  const pattern = new Pattern(new Uint8Array(source));
  patterns.push(pattern);
  while (patterns.length > MAX_PATTERNS || keptBytes() > MAX_PATTERN_BYTES) patterns.shift();
  return pattern;
}

function fullMatch({ environment }: KernelContext<unknown>, input: Tensor, pattern: Pattern): Tensor[] {
  const result = Tensor.allocate('bool', input.shape);
  stringsOf(input).forEach((text, i) => {
    environment.checkDeadline();
    result.elements[i] = Number(pattern.matchesAll(text));
  });
  return [result];
}

/** A rewrite has `\0` to `\9` for groups, and `\\` for a backslash. */
class Rewrite {
  /** Bytes, and `~group` for groups. */
  readonly #items: number[] = [];
  readonly lastGroup: number = 0;
  /** False where another escape ends it early. */
  readonly isValid: boolean = true;

  constructor(source: Uint8Array) {
    for (let at = 0; at < source.length; at++) {
      const isEscape = source[at] === BACKSLASH;
      const byte = source[isEscape ? ++at : at];
      const isGroup = isEscape && byte >= ZERO && byte < ZERO + 10;
      if (isGroup) this.lastGroup = Math.max(this.lastGroup, byte - ZERO);
      else if (isEscape && byte !== BACKSLASH) this.isValid = false;
      if (this.isValid) this.#items.push(isGroup ? ~(byte - ZERO) : byte);
    }
  }

  write(text: Uint8Array, match: Search, output: StringsBuilder): void {
    for (const item of this.#items) {
      if (item >= 0) output.appendByte(item);
      else output.append(text, match.start(~item), match.end(~item));
    }
  }
}

function replace(
  { attrs: { replace_global: isGlobal }, environment }: KernelContext<{ replace_global: boolean }>,
  input: Tensor,
  pattern: Pattern,
  rewrite: Rewrite,
): Tensor[] {
  // RE2 reports these by replacing nothing, and TensorFlow does not ask.
  if (rewrite.lastGroup > pattern.whole.groupCount() || (!rewrite.isValid && !isGlobal)) return [input];
  charge(pattern.searchBytes);
  const result = mapStrings(input, (text, output) => {
    const search = new Search(pattern, text);
    let copied = 0;
    for (let from = 0, lastEnd = -1; search.find(from);) {
      environment.checkDeadline();
      const [start, end] = [search.start(0), search.end(0)];
      if (end === lastEnd) {
        // An empty match right after another match does not count.
        from = search.after(from);
        continue;
      }
      output.append(text, copied, start);
      rewrite.write(text, search, output);
      copied = from = lastEnd = end;
      if (!isGlobal) break;
    }
    output.append(text, copied);
    environment.checkDeadline();
  });
  return [result];
}

const shape: ShapeFunction<unknown> = ({ inputs: [input, ...scalars] }) => {
  scalars.forEach((scalar, i) => withRank(scalar.shape, 0, i ? 'the rewrite' : 'the pattern'));
  return [input.shape];
};

implementOp('RegexFullMatch', {
  shape,
  kernel: (context, [input, pattern]) => fullMatch(context, input, compile(stringOf(pattern, 'the pattern'))),
});

implementOp('StaticRegexFullMatch', {
  shape,
  kernel: (context, [input]) =>
    fullMatch(context, input, compile(context.state(() => encodeText(context.attrs.pattern)))),
});

implementOp('RegexReplace', {
  shape,
  kernel: (context, [input, pattern, rewrite]) =>
    replace(context, input, compile(stringOf(pattern, 'the pattern')), new Rewrite(stringOf(rewrite, 'the rewrite'))),
});

implementOp('StaticRegexReplace', {
  shape,
  kernel(context, [input]) {
    const { pattern, rewrite } = context.attrs;
    const [source, parsed] = context.state(() => [encodeText(pattern), new Rewrite(encodeText(rewrite))] as const);
    return replace(context, input, compile(source), parsed);
  },
});
