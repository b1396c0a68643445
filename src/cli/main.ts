#!/usr/bin/env node
// The `millrace` command. Exit status: 0 done, 1 different, 2 failed.
import { readFileSync } from 'node:fs';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import '../index.js';
import { messageOf, StatusError } from '../core/status.js';
import { bench, type BenchOptions } from './bench.js';
import { diff, type DiffOptions } from './diff.js';
import { inspect, type InspectOptions } from './inspect.js';
import type { ModelOptions } from './open.js';
import { run, type RunOptions } from './run.js';
import { printable } from './text.js';
import { types } from './types.js';

const [DIFFERENT, FAILED] = [1, 2];
const MODEL = 'a SavedModel (folder, .zip or .tar.gz), a GraphDef (.pb or .pbtxt) or a MetaGraph (.meta)';

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const commaList = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(',').map((item) => item.trim()),
];

function nonNegative(text: string): number {
  const value = Number(text);
  if (!text.trim() || !Number.isFinite(value) || value < 0)
    throw new InvalidArgumentError('It must be a number, 0 or more.');
  return value;
}

function print(text: string): void {
  if (text) process.stdout.write(`${text}\n`);
}

function fail(error: unknown): void {
  const code = error instanceof StatusError ? error.code : 'INTERNAL';
  process.stderr.write(`millrace: ${printable(messageOf(error))} [${code}]\n`);
  process.exitCode = FAILED;
}

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};
const program = new Command('millrace')
  .description('Runs, inspects, times and compares TensorFlow models.')
  .version(version)
  .exitOverride();
const tagsOption = (): Option => new Option('--tags <tags>', "the SavedModel's tags, with commas").argParser(commaList);

function modelCommand(name: string, description: string, model = MODEL): Command {
  return program
    .command(name)
    .description(description)
    .argument('<model>', model)
    .addOption(tagsOption())
    .option('--plugin <module>', 'load a module that adds ops or devices (repeatable)', repeated);
}

function callCommand(name: string, description: string): Command {
  return modelCommand(name, description)
    .option('--inputs <file>', 'the inputs by name, as .npz or .json')
    .addOption(
      new Option('--signature <name>', 'the signature to call (default: serving_default, or the only one)').conflicts([
        'fetch',
        'target',
      ]),
    )
    .option('--fetch <tensor...>', 'tensors to compute, instead of a signature')
    .option('--target <node...>', 'nodes to run for their effect')
    .option('--checkpoint <prefix>', 'what a MetaGraph restores (default: the checkpoint of the same name)')
    .option('--allow-read <path>', "let the model's ops read here too (repeatable)", repeated)
    .option('--allow-write <path>', "let the model's ops write here (repeatable)", repeated);
}

callCommand('run', 'call a model once, and print or save its outputs')
  .option('--output <file>', 'write the outputs, as .npz or .json')
  .action(async (model: string, options: RunOptions) => print(await run(model, options)));

modelCommand('inspect', 'show what a model takes and gives, and whether it will run', `${MODEL}, or a checkpoint`)
  .addOption(new Option('--json', 'print everything as JSON').conflicts('dot'))
  .option('--dot', "print the graph in Graphviz's DOT language")
  .option('--signature <name>', 'the signature that --dot draws')
  .action(async (model: string, options: InspectOptions) => print(await inspect(model, options)));

callCommand('bench', 'measure the time of a call, the time to the first answer, and memory')
  .option('--seconds <number>', 'how long to measure', nonNegative, 2)
  .option('--profile', 'show where the time goes, and what is not compiled')
  .option('--json', 'print the figures as JSON')
  .action(async (model: string, options: BenchOptions) => print(await bench(model, options)));

modelCommand('types', "print the TypeScript interface of a model's signatures", 'a SavedModel').action(
  async (model: string, options: ModelOptions) => print(await types(model, options)),
);

program
  .command('diff')
  .description('compare two graphs, checkpoints, SavedModels or npz files')
  .argument('<a>')
  .argument('<b>')
  .option('--rtol <number>', 'floats agree where |a - b| <= atol + rtol * |b|', nonNegative, 0)
  .option('--atol <number>', 'see --rtol', nonNegative, 0)
  .addOption(tagsOption())
  .action(async (a: string, b: string, options: DiffOptions) => {
    const { same, text } = await diff(a, b, options);
    print(text);
    if (!same) process.exitCode = DIFFERENT;
  });

// A reader such as `head` may leave before the end.
process.stdout.on('error', (error: NodeJS.ErrnoException) => error.code === 'EPIPE' || fail(error));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) fail(error);
  else if (error.exitCode) process.exitCode = FAILED;
}
