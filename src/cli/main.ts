#!/usr/bin/env node
// The `millrace` command. Exit status: 0 done, 1 different, 2 failed.
import { readFileSync } from 'node:fs';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { LIMIT_NAMES, type LimitName, type LimitOptions } from '../core/limits.js';
import { configure } from '../index.js';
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

function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number, 1 or more.');
  return Number(text);
}

function numberPair(text: string): number[] {
  const pair = commaList(text).map((item) => (item ? Number(item) : NaN));
  if (pair.length !== 2 || !pair.every(Number.isFinite))
    throw new InvalidArgumentError('It must be two numbers, such as 0,255.');
  return pair;
}

function limit(text: string, earlier: LimitOptions = {}): LimitOptions {
  const [, name, value] = /^(\w+)=(.+)$/.exec(text) ?? [];
  if (!LIMIT_NAMES.includes(name as LimitName) || !(Number(value) >= 0) || !value.trim())
    throw new InvalidArgumentError(`It must be like memoryBytes=2e9. The limits are ${LIMIT_NAMES.join(', ')}.`);
  return { ...earlier, [name]: Number(value) };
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
  .exitOverride()
  .hook('preAction', (_, command) => configure({ limits: command.opts<{ limit?: LimitOptions }>().limit }));
const limitOption = (): Option =>
  new Option('--limit <name=number>', `set one of ${LIMIT_NAMES.join(', ')} (repeatable)`).argParser(limit);
const tagsOption = (): Option => new Option('--tags <tags>', "the SavedModel's tags, with commas").argParser(commaList);

function modelCommand(name: string, description: string, model = MODEL): Command {
  return program
    .command(name)
    .description(description)
    .argument('<model>', model)
    .addOption(tagsOption())
    .addOption(limitOption())
    .option('--plugin <module>', 'load a module that adds ops or devices (repeatable)', repeated);
}

function callCommand(name: string, description: string, inputs = 'the inputs by name, as .npz or .json'): Command {
  return modelCommand(name, description)
    .option('--inputs <file>', inputs)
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

callCommand(
  'run',
  'call a model once, or score a file of rows',
  'the inputs by name (.npz, .json), or rows (.jsonl, .csv, TFRecord)',
)
  .option('--input <name=file>', 'one input from an .npy, image or WAV file (repeatable)', repeated)
  .option('--pixel-range <black,white>', "an image's range in an input of floats (default: 0,1)", numberPair)
  .option('--output <file>', 'write the outputs (.npz, .json), or the scored rows (.jsonl, .csv)')
  .option('--batch-size <rows>', 'how many rows go in one call (default: 128)', positiveInteger)
  .option('--keep <columns>', 'copy these columns to the output, with commas', commaList)
  .option('--ignore <columns>', 'columns that the model does not take, with commas', commaList)
  .option('--column <name=column>', 'read an input or feature from a column of another name (repeatable)', repeated)
  .option('--decimal-comma', 'numbers in the CSV file are written as 1,5')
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
  .addOption(limitOption())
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
