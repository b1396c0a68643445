// `npm run bench`: Millrace's time for a call of each model, beside that of its peers. Every answer is checked first.
import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { findCases } from './support/cases.mjs';
import { drawChart } from './support/chart.mjs';
import { PEERS, Peers } from './support/peers.mjs';
import { fail, startMillrace } from './support/processes.mjs';
import { geometricMean } from './support/timing.mjs';

function positive(text) {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a positive number.');
  return Number(text);
}

const command = new Command('npm run bench --')
  .argument('[pattern]', 'a regular expression for the names of the models')
  .option('--models <set>', 'standard, extra, varied, heads, or a folder of cases', 'standard')
  .option('--peers <list>', `of ${Object.keys(PEERS).join(', ')}; by default all that are set up, but the last`)
  .option('--threads <count>', 'for every runtime', positive, availableParallelism())
  .option('--seconds <time>', 'of timed calls for each; by default 1, or 0.4 for more than ten models', positive)
  .option('--chart <file>', 'write a chart of the speed-ups, as SVG')
  .addHelpText('after', '\nTF_PYTHON names a Python with TensorFlow. bench/README.md says how to set the peers up.')
  .parse();
const options = command.opts();

function chooseEngines() {
  const usual = ['tensorflow', 'xla', 'litert', ...(process.env.ORT_DIR ? ['onnxruntime-node'] : [])];
  const engines = options.peers?.split(',') ?? usual;
  for (const engine of engines) {
    if (!Object.hasOwn(PEERS, engine)) fail(`There is no peer '${engine}', only ${Object.keys(PEERS).join(', ')}.`);
    if (PEERS[engine].isOnnx && !process.env.ORT_DIR) fail(`Set ORT_DIR to the folder where ${engine} is installed.`);
  }
  if (!options.peers && !process.env.ORT_DIR) console.error('ONNX Runtime is left out, since ORT_DIR is not set.');
  return engines;
}

const engines = chooseEngines();
const cases = findCases(options.models, command.args[0]);
const { threads, seconds = cases.length > 10 ? 0.4 : 1 } = options;
const backend = process.env.MILLRACE_BACKEND ? `, ${process.env.MILLRACE_BACKEND}` : '';
const setting = `${cpus()[0]?.model.trim()}, ${threads} threads${backend}, float32`;

const titles = ['Millrace', ...engines.map((engine) => PEERS[engine].title), 'over the fastest'];
const nameWidth = Math.max(5, ...cases.map(({ name }) => name.length));
const printRow = (name, cells) =>
  console.log(
    `| ${[name.padEnd(nameWidth), ...cells.map((cell, i) => cell.padStart(Math.max(7, titles[i].length)))].join(' | ')} |`,
  );
const cellOf = (result) => (result?.error ? 'fails' : (result?.ms.toPrecision(result.ms < 1000 ? 3 : 4) ?? ''));

console.log(`Median milliseconds of a call. ${setting}, Node ${process.versions.node}.\n`);
printRow('model', titles);
printRow(
  '-'.repeat(nameWidth),
  titles.map((title) => ':'.padStart(Math.max(7, title.length), '-')),
);

const peers = new Peers(threads, seconds);
const rows = [];
const notes = [];
for (const { name, folder } of cases) {
  const millrace = startMillrace(folder, threads);
  const { ours, theirs: results } = await peers.compare((seconds) => millrace.ask({ seconds }), engines, folder);
  await millrace.close();
  const theirs = engines.map((engine, i) => ({ title: PEERS[engine].title, result: results[i] }));
  for (const { title, result } of theirs) if (result?.error) notes.push(`${title} on ${name}: ${result.error}`);
  const [best] = theirs.filter(({ result }) => result?.ms).sort((a, b) => a.result.ms - b.result.ms);
  if (best) rows.push({ name, speedUp: best.result.ms / ours.ms, fastest: best.title });
  printRow(
    name,
    [ours, ...theirs.map(({ result }) => result)].map(cellOf).concat(best ? rows.at(-1).speedUp.toFixed(2) : ''),
  );
}
peers.close();

if (notes.length) console.log(`\n${notes.map((note) => note.replace(/\s+/g, ' ').slice(0, 160)).join('\n')}`);
if (!rows.length) fail('No peer gave a time.');
const speedUps = rows.map(({ speedUp }) => speedUp);
const overall = geometricMean(speedUps).toFixed(2);
console.log(`\nOver the fastest peer: geometric mean ${overall}, lowest ${Math.min(...speedUps).toFixed(2)}.`);
if (options.chart) {
  const title = `Millrace's speed over the fastest of ${titles.slice(1, -1).join(', ')}`;
  writeFileSync(options.chart, drawChart(rows, title, `Geometric mean ${overall}×. ${setting}.`));
}
