// The long fuzz run: see docs/fuzzing.md.
import { randomInt } from 'node:crypto';
import { InvalidArgumentError, Option, program } from 'commander';
import { loadTarget, targetNames } from '../tests/fuzz/targets.js';
import { runSlice } from './fuzz/slice.mjs';
import { Tally } from './fuzz/tally.mjs';

/** A process is replaced after this long. Each has seeds of its own, more than it can get through. */
const MAX_SLICE_MS = 30_000;
const SEEDS_PER_SLICE = 1_000_000;

const numberThat = (isValid, what) => (text) => {
  if (text.trim() === '' || !isValid(Number(text))) throw new InvalidArgumentError(`It must be ${what}.`);
  return Number(text);
};
const wholeFrom = (least) => numberThat((n) => Number.isSafeInteger(n) && n >= least, `a whole number from ${least}`);
const positive = numberThat((n) => n > 0, 'a number above 0');

const options = program
  .name('npm run fuzz --')
  .option('--minutes <n>', 'how long to run', positive, 1)
  .option('--seed <n>', 'the first seed (default: a random one)', wholeFrom(0))
  .addOption(new Option('--target <names...>', 'run only these targets').choices(targetNames()))
  .option('--jobs <n>', 'how many processes run at once', wholeFrom(1), 1)
  .option('--replay <target:seed>', 'run one case')
  .parse()
  .opts();

const moduleOf = (name) => new URL(`../tests/fuzz/targets/${name}.js`, import.meta.url).href;

async function replay(text) {
  const [, name, seed] = /^(.+):(\d+)$/.exec(text) ?? [];
  if (!targetNames().includes(name)) program.error(`--replay takes TARGET:SEED, with one of ${targetNames()}`);
  await runSlice({ module: moduleOf(name), firstSeed: Number(seed), ms: 0, showOutput: true }, (result) => {
    console.log(result.finding ?? result.outcome);
    if (result.finding !== undefined) process.exitCode = 1;
  });
}

async function fuzz({ minutes, jobs, seed = randomInt(2 ** 30), target: names = targetNames() }) {
  const targets = (await Promise.all(names.map(loadTarget))).map((target) => ({ ...target, ms: 0, nextSeed: seed }));
  const totalWeight = targets.reduce((sum, { weight }) => sum + weight, 0);
  const end = performance.now() + minutes * 60_000;
  const tally = new Tally();
  console.log(`Fuzzing ${names.join(', ')} for ${minutes} min with --seed ${seed}`);

  async function work() {
    while (performance.now() < end) {
      const target = targets.reduce((a, b) => (b.ms / b.weight < a.ms / a.weight ? b : a));
      const share = (minutes * 60_000 * jobs * target.weight) / totalWeight;
      const start = performance.now();
      const ms = Math.min(MAX_SLICE_MS, share / 2, end - start);
      const firstSeed = target.nextSeed;
      target.nextSeed += SEEDS_PER_SLICE;
      target.ms += ms;
      await runSlice({ module: moduleOf(target.name), firstSeed, ms }, (result) => {
        if (!tally.add(target.name, result)) return;
        console.log(`\nFINDING: npm run fuzz -- --replay ${target.name}:${result.seed}\n${result.finding}`);
      });
      target.ms += performance.now() - start - ms;
    }
  }

  await Promise.all(Array.from({ length: jobs }, work));
  console.log(`\n${tally}`);
  if (tally.groups.size > 0) process.exitCode = 1;
}

await (options.replay === undefined ? fuzz(options) : replay(options.replay));
// A target may have started threads when it was imported.
process.stdout.write('', () => process.exit());
