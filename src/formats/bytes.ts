export const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Whether `bytes` hold `text`, one byte for each character, at `offset`. */
export const hasMagic = (bytes: Uint8Array, text: string, offset = 0): boolean =>
  [...text].every((character, i) => bytes[offset + i] === character.charCodeAt(0));

/** Little-endian bytes. */
export function uint32Bytes(value: number): Uint8Array {
  const bytes = new Uint8Array(4);
  viewOf(bytes).setUint32(0, value, true);
  return bytes;
}

/** Changes the byte order of each word, in place. */
export function swapBytes(bytes: Uint8Array, width: number): void {
  for (let word = 0; word < bytes.length; word += width) {
    for (let i = word, j = word + width - 1; i < j; i++, j--) [bytes[i], bytes[j]] = [bytes[j], bytes[i]];
  }
}
