import { print } from './print.js';
import { debugLevel } from './settings.js';

/** Writes a line to the standard error if `MILLRACE_DEBUG` is at least `level`. */
export function debugLog(level: number, message: () => string): void {
  if (debugLevel() >= level) print('stderr', `millrace: ${message()}\n`);
}
