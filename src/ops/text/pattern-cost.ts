// What a regular expression takes of memory. A few bytes of one can compile to a million instructions.

/** Measured on re2js 2, while it compiles. */
const HEAP_BYTES_PER_INSTRUCTION = 500;
const INSTRUCTIONS_PER_UNICODE_CLASS = 24;
/** re2js refuses a longer program before it makes it. */
const MAX_INSTRUCTIONS = 1_398_101;

/** A quoted stretch, an escape, a class, a counted repetition, or one character. */
const TOKEN = /\\Q[^]*?(?:\\E|$)|\\[^]|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\[^]|[^\]])*\]?|\{(\d+)(?:,(\d*))?\}|[^]/g;

/** About how many instructions `source` compiles to, with its counted repetitions written out. */
function instructionsOf(source: string): number {
  const groupStarts: number[] = [];
  let [size, atomStart] = [0, 0];
  for (const [token, least, most] of source.matchAll(TOKEN)) {
    if (least) size += (size - atomStart + 1) * Math.max(Number(most || least) - 1, 0);
    else if (token === ')') atomStart = groupStarts.pop() ?? 0;
    else {
      if (token === '(') groupStarts.push(size);
      if (!'*+?'.includes(token)) atomStart = size;
      size += token[0] === '[' ? 1 : token.length;
    }
    if (size > MAX_INSTRUCTIONS) return MAX_INSTRUCTIONS;
  }
  return size;
}

/** What the pattern takes of the heap before it is read. */
export const heapToParse = (length: number): number => HEAP_BYTES_PER_INSTRUCTION * length;

export function heapToCompile(source: string): number {
  const unicodeClasses = source.split(/\\p/i).length - 1;
  return HEAP_BYTES_PER_INSTRUCTION * (instructionsOf(source) + INSTRUCTIONS_PER_UNICODE_CLASS * unicodeClasses);
}

/** Each instruction may hold the two ends of every group, in two queues that grow by doubling. */
export const bytesToFindGroups = (instructions: number, groups: number): number => 32 * instructions * (groups + 1);
