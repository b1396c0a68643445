// Checks of the numbers that users pass to layers, optimizers and batches.
import { invalidArgument } from '../core/status.js';

function checker(expected: string, accepts: (value: number) => boolean): (value: unknown, what: string) => number {
  return (value, what) => {
    if (typeof value === 'number' && accepts(value)) return value;
    throw invalidArgument(`${what} must be ${expected}, but is ${String(value)}`);
  };
}

export const integer = checker('an integer', Number.isSafeInteger);
export const wholeNumber = checker('a whole number', (value) => Number.isSafeInteger(value) && value >= 0);
export const positiveInteger = checker('a positive integer', (value) => Number.isSafeInteger(value) && value > 0);
export const positive = checker('a positive number', (value) => value > 0 && value < Infinity);
export const notNegative = checker('zero or a positive number', (value) => value >= 0 && value < Infinity);
export const fraction = checker('at least 0 and less than 1', (value) => value >= 0 && value < 1);
