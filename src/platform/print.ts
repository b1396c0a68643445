/** Writes text as it is. A browser has only its console, which ends each line itself. */
export function print(stream: 'stdout' | 'stderr', text: string): void {
  if (typeof process === 'object') process[stream].write(text);
  else console[stream === 'stdout' ? 'log' : 'error'](text.replace(/\n$/, ''));
}
