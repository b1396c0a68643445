/** Writes text as it is. */
export function print(stream: 'stdout' | 'stderr', text: string): void {
  process[stream].write(text);
}
