// What a row must give a model, and which of a file's columns give it.
import type { DType } from '../../core/dtype.js';
import type { PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Signature } from '../../model/signature.js';
import { assignmentsOf } from '../input-files.js';
import { UNNAMED } from '../tensor-files.js';
import { listed } from './words.js';

export interface ColumnOptions {
  readonly keep?: string[];
  readonly ignore?: string[];
  readonly column?: string[];
}

/** An input, or a feature of the examples that an input takes. */
export interface Field {
  readonly name: string;
  readonly dtype: DType;
  /** Of one row's value. */
  readonly shape: PartialShape;
  readonly isFeature: boolean;
  /** The rows of a batch are stacked along the input's first dimension. */
  readonly isBatched: boolean;
}

export interface Row {
  /** Such as `line 7`. */
  readonly place: string;
  /** Literals, or parsed JSON. */
  readonly values: ReadonlyMap<Field, unknown>;
  /** The values of the `--keep` columns. */
  readonly kept: readonly unknown[];
}

/** The positions of the columns that give each field, and of those to keep (-1 for one that is absent). */
export interface Binding {
  readonly sources: ReadonlyMap<Field, readonly number[]>;
  readonly kept: readonly number[];
}

/** Names match whatever their letter case and spacing, and `x` matches the tensor `x:0`. */
const folded = (name: string): string =>
  name
    .normalize()
    .trim()
    .toLowerCase()
    .replace(/:0$/, '')
    .replace(/[\s_-]+/g, '_');

/** A part of a sparse or ragged value, whose first dimension is not the batch. */
export const isPart = (name: string): boolean => /\.(indices|values|dense_shape|row_splits_\d+)$/.test(name);

const [MAX_NOTES, MAX_SPARE] = [20, 10_000];

export class Fields {
  /** What rows are expected to give. */
  readonly wanted: readonly Field[];
  readonly inputs: readonly Field[];
  /** The input that takes serialized examples. */
  readonly exampleInput: Field | undefined;
  readonly keep: readonly string[];
  /** What the summary should say of how the file was read. */
  readonly notes = new Set<string>();
  /** Columns that have stood beside every field, and so are no misspelling of one. */
  readonly #spare = new Set<string>();
  readonly #excluded: ReadonlySet<string>;
  /** Each field with the name of its column. */
  readonly #titles: readonly (readonly [Field, string])[];

  /** The inputs named in `given` do not come from rows. */
  constructor(signature: Signature, given: readonly string[], options: ColumnOptions) {
    const specs = Object.entries(signature.inputs).filter(([name]) => !given.includes(name));
    if (!specs.length) throw invalidArgument('the model has no input left for the rows to give');
    const hasParts = specs.some(([name]) => isPart(name));
    this.inputs = specs.map(([name, { dtype, shape }]) => {
      const isBatched = !hasParts && shape?.length !== 0;
      return { name, dtype, shape: isBatched ? shape && shape.slice(1) : shape, isFeature: false, isBatched };
    });
    const parsed = this.inputs.filter(({ name }) => signature.exampleInputs.includes(name));
    this.exampleInput = parsed.length === 1 ? parsed[0] : undefined;
    const features = Object.entries(this.exampleInput ? signature.features : {}).map(([name, dtype]) => ({
      name,
      dtype,
      shape: null,
      isFeature: true,
      isBatched: false,
    }));
    this.wanted = [...features, ...this.inputs.filter((input) => !features.length || input !== this.exampleInput)];
    this.keep = [...new Set(options.keep)];
    this.#excluded = new Set([...this.keep, ...(options.ignore ?? [])].map(folded));

    const renamed = new Map<Field, string>();
    for (const [name, title] of assignmentsOf('--column', options.column)) {
      const field = name === UNNAMED ? this.only : this.wanted.find((one) => one.name === name);
      if (!field) throw invalidArgument(`--column takes NAME=COLUMN, where NAME is one of ${this.names}`);
      renamed.set(field, title);
    }
    this.#titles = this.wanted.map((field) => [field, renamed.get(field) ?? field.name]);
  }

  /** The field, where there is just one. */
  get only(): Field | undefined {
    return this.wanted.length === 1 ? this.wanted[0] : undefined;
  }

  get names(): string {
    return listed(this.wanted.map(({ name }) => name));
  }

  /** Whether the column is without a name, or is named by `--keep` or `--ignore`. */
  isExcluded(column: string): boolean {
    return !column.trim() || this.#excluded.has(folded(column));
  }

  /** The field that a column gives: all of it or, as `x[2]`, one element. */
  match(column: string): { field: Field; element: number | undefined } | undefined {
    const [, stem, index] = /^(.*)\[(\d+)\]\s*$/s.exec(column) ?? [];
    const whole = this.#fieldOf(column);
    const field = whole ?? (stem === undefined ? undefined : this.#fieldOf(stem));
    return field && { field, element: whole ? undefined : Number(index) };
  }

  #fieldOf(name: string): Field | undefined {
    const exact = this.#titles.filter(([, title]) => title === name);
    const found = exact.length ? exact : this.#titles.filter(([, title]) => folded(title) === folded(name));
    return found.length === 1 ? found[0][0] : undefined;
  }

  keptIn(columns: readonly string[]): number[] {
    return this.keep.map((name) =>
      columns.includes(name) ? columns.indexOf(name) : columns.findIndex((column) => folded(column) === folded(name)),
    );
  }

  bind(columns: readonly string[]): Binding {
    const found = new Map<Field, { position: number; element: number | undefined }[]>();
    const unused: string[] = [];
    columns.forEach((column, position) => {
      const match = this.match(column);
      if (!match) return void (this.isExcluded(column) || this.#spare.has(column) || unused.push(column));
      if (!found.has(match.field)) found.set(match.field, []);
      found.get(match.field)!.push({ position, element: match.element });
    });
    const absent = this.#titles.filter(([field]) => !found.has(field)).map(([, title]) => title);
    // A misspelt feature would otherwise take its default, and give a wrong answer in silence.
    if (unused.length && absent.length) {
      throw invalidArgument(
        `the model does not take ${listed(unused)}, and nothing gives ${listed(absent)}. ` +
          'Match them with --column NAME=COLUMN, or pass columns over with --keep or --ignore',
      );
    }
    for (const column of unused.slice(0, MAX_SPARE - this.#spare.size)) {
      this.#spare.add(column);
      if (this.notes.size < MAX_NOTES) this.notes.add(`'${column}' is not used`);
    }
    const sources = [...found].map(([field, parts]) => {
      parts.sort((a, b) => a.element! - b.element!);
      const isWhole = parts.length === 1 && parts[0].element === undefined;
      if (!isWhole && parts.some(({ element }, i) => element !== i)) {
        const titles = listed(parts.map(({ position }) => columns[position]));
        throw invalidArgument(
          `'${field.name}' must be given once, whole or as elements from [0] on, but there are ${titles}`,
        );
      }
      return [field, parts.map(({ position }) => position)] as const;
    });
    return { sources: new Map(sources), kept: this.keptIn(columns) };
  }
}
