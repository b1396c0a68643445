// `millrace run`: one call of a model.
import { formatSpec } from '../core/shape.js';
import { inputsFor, openModel, type CallOptions } from './open.js';
import { preview } from './preview.js';
import { readValues, writerFor } from './tensor-files.js';
import { paragraphs, printable, table } from './text.js';

export interface RunOptions extends CallOptions {
  readonly inputs?: string;
  readonly output?: string;
}

export async function run(path: string, options: RunOptions): Promise<string> {
  const write = options.output === undefined ? undefined : writerFor(options.output);
  const values = options.inputs === undefined ? new Map<string, unknown>() : readValues(options.inputs);
  const { signature, close } = await openModel(path, [...values.keys()], options);
  try {
    const outputs = signature(inputsFor(signature, values));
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
