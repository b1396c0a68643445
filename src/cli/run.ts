// `millrace run`: one call of a model, or one for each batch of a file's rows.
import { formatSpec } from '../core/shape.js';
import { invalidArgument } from '../core/status.js';
import { assignmentsOf, readInputFiles, type InputFileOptions } from './input-files.js';
import { inputsFor, openModel, type CallOptions } from './open.js';
import { preview } from './preview.js';
import { rowFileOf, score, type ScoreOptions } from './score/score.js';
import { readValues, writerFor } from './tensor-files.js';
import { paragraphs, printable, table } from './text.js';

export interface RunOptions extends CallOptions, InputFileOptions, ScoreOptions {
  readonly inputs?: string;
}

export async function run(path: string, options: RunOptions): Promise<string> {
  const rows = rowFileOf(options.inputs, options);
  const write = rows || options.output === undefined ? undefined : writerFor(options.output);
  const values = rows || options.inputs === undefined ? new Map<string, unknown>() : readValues(options.inputs);
  const names = new Set([...values.keys(), ...assignmentsOf('--input', options.input).keys()]);
  const { signature, close } = await openModel(path, [...names], options);
  try {
    const files = readInputFiles(signature, options);
    if (rows) return await score(signature, rows, files, options);
    const inputs = inputsFor(signature, values);
    for (const [name, tensor] of files) {
      if (name in inputs) throw invalidArgument(`both --input and --inputs give '${name}'`);
      inputs[name] = tensor;
    }
    const outputs = signature(inputs);
    const entries = Object.entries(outputs);
    if (!write) return paragraphs(entries.map(([name, tensor]) => preview(name, tensor)));
    write(outputs);
    return [
      `Wrote ${printable(options.output!)}`,
      ...table(entries.map(([name, tensor]) => [name, formatSpec(tensor)])),
    ].join('\n');
  } finally {
    close();
  }
}
