// From the text of a CSV cell to the value that a field needs. What could be read in two ways is refused.
import { isInteger } from '../../core/dtype.js';
import { invalidArgument } from '../../core/status.js';
import { parseJson } from '../json.js';
import type { Field } from './fields.js';
import { excerpt } from './words.js';

const NUMERAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
/** pandas writes a column of integers with `.0` once one is missing. `1.000` may be a thousand. */
const WHOLE = /^([+-]?\d+)(\.00?)?$/;
const NOT_FINITE = /^([+-]?)(inf|infinity|(nan))$/i;
const TRUTH = new Map([
  ['true', true],
  ['false', false],
  ['1', true],
  ['0', false],
]);

export const isNumeral = (text: string): boolean => NUMERAL.test(text);

function numberIn(text: string, { dtype, isFeature }: Field, decimalComma: boolean): number | string {
  const refuse = (problem: string): never => {
    throw invalidArgument(`${excerpt(text)} ${problem}`);
  };
  if (decimalComma && text.includes('.')) refuse('has a point, but --decimal-comma is set');
  const numeral = decimalComma ? text.replace(',', '.') : text;
  if (!decimalComma && isNumeral(text.replace(',', '.')) && text.includes(','))
    refuse('has a comma. If that is the decimal mark, pass --decimal-comma; if it groups thousands, save without it');
  if (isInteger(dtype))
    return WHOLE.exec(numeral)?.[1] ?? refuse(`is not a whole number in plain digits, as ${dtype} needs`);
  if (isNumeral(numeral)) return Number(numeral);
  const hint = isFeature ? '; leave a missing value empty' : '';
  const [, sign, , nan] = NOT_FINITE.exec(numeral) ?? refuse(`is not a plain number such as -1234.5${hint}`);
  return nan ? NaN : Number(`${sign}Infinity`);
}

/** An empty cell is null, unless an input takes it as text. */
export function cellValue(cell: string, field: Field, decimalComma: boolean): unknown {
  const text = cell.trim();
  if (field.dtype === 'string') {
    const isList = text.startsWith('[') && field.shape?.some((size) => size !== 1);
    return isList ? parseJson(text) : field.isFeature && !cell ? null : cell;
  }
  if (!text) return null;
  if (/^[[{]/.test(text)) return parseJson(text);
  if (field.dtype !== 'bool') return numberIn(text, field, decimalComma);
  const truth = TRUTH.get(text.toLowerCase());
  if (truth === undefined) throw invalidArgument(`${excerpt(text)} is not true, false, 1 or 0`);
  return truth;
}
