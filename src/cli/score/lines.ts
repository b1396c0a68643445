// From a stream of bytes to text and its lines.
import { invalidArgument } from '../../core/status.js';

export const LINE_BREAK = /\r\n|\n|\r/g;
/** So that a file without line breaks, or with an open quote, cannot fill memory. */
export const MAX_ROW_LENGTH = 2 ** 27;

export async function* textOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const decode = (chunk?: Uint8Array): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw invalidArgument('it is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as "CSV UTF-8")');
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  decode();
}

export async function* linesOf(texts: AsyncIterable<string>): AsyncGenerator<string> {
  let [rest, followsReturn] = ['', false];
  for await (const text of texts) {
    const lines = (followsReturn ? text.replace(/^\n/, '') : text).split(LINE_BREAK);
    followsReturn = text.endsWith('\r');
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    yield* lines;
    if (rest.length > MAX_ROW_LENGTH) throw invalidArgument(`a line is longer than ${MAX_ROW_LENGTH} characters`);
  }
  yield rest;
}
