// Text for a terminal.

const colored = process.stdout.isTTY && process.stdout.hasColors();
const style = (on: number, off: number) => (text: string) => (colored ? `\x1b[${on}m${text}\x1b[${off}m` : text);

export const bold = style(1, 22);
export const dim = style(2, 22);
export const red = style(31, 39);
export const green = style(32, 39);

/** A model's names may hold characters that a terminal would obey: those are spelled out. */
export const printable = (text: string): string =>
  text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString('en-US')} ${noun}${number === 1 ? '' : 's'}`;

/** Three digits, or all that come before the point. */
export const rounded = (value: number): string => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));

export function byteSize(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return power ? `${rounded(bytes / 1000 ** power)} ${'kMG'[power - 1]}B` : count(bytes, 'byte');
}

/** Indented lines with aligned columns. `alignment` has an `r` for each column that aligns to the right. */
export function table(rows: readonly (readonly string[])[], alignment = ''): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, cell.length)));
  const pad = (cell: string, i: number): string =>
    alignment[i] === 'r' ? cell.padStart(widths[i]) : cell.padEnd(widths[i]);
  return cells.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
}

/** Indented lines that list `items` with commas. */
export function wrapped(items: readonly string[], width = 100): string[] {
  const lines: string[] = [];
  items.map(printable).forEach((item, i) => {
    const text = i < items.length - 1 ? `${item},` : item;
    if (!lines.length || lines.at(-1)!.length + text.length >= width) lines.push(`  ${text}`);
    else lines[lines.length - 1] += ` ${text}`;
  });
  return lines;
}

/** Joins blocks of lines, with an empty line between them. */
export const paragraphs = (blocks: readonly (readonly string[])[]): string =>
  blocks
    .filter((block) => block.length)
    .map((block) => block.join('\n'))
    .join('\n\n');

const isIdentifier = (name: string): boolean => /^[A-Za-z_$][\w$]*$/.test(name);

/** A string literal of JavaScript. */
export const quoted = (text: string): string => `'${printable(text.replace(/[\\']/g, '\\$&'))}'`;
export const propertyKey = (name: string): string => (isIdentifier(name) ? name : quoted(name));
export const propertyAccess = (name: string): string => (isIdentifier(name) ? `.${name}` : `[${quoted(name)}]`);
