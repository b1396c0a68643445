// Random graphs on every back end, between guard pages, against the plain kernels.
import assert from 'node:assert/strict';
import { range } from '../../../dist/core/shape.js';
import { openWithWorkers, TESTED_BACKENDS } from '../../support/backends.js';
import { seededRandom } from '../../support/random.js';
import { checkRuns } from '../compiler/check.js';
import { drawCase } from '../compiler/draw.js';
import { withGuardPages } from '../compiler/guard-pages.js';
import { planRuns } from '../compiler/runs.js';

export const weight = 6;
export const quickCases = 12;

const opened = new Map();

function backendOf(name, threads) {
  const key = `${name} ${threads}`;
  if (!opened.has(key)) opened.set(key, openWithWorkers(name, threads));
  return opened.get(key);
}

/** Small caches make small programs worth cutting up. Tiles run one by one, so that one which needs another shows. */
function disguised(backend, random) {
  const [l1Bytes, l2Bytes] = [2 ** random.int(13, 16), 2 ** random.int(14, 19)];
  const [prefersOneStream, hasSpareAdders] = [random.chance(0.5), random.chance(0.5)];
  const target = { ...backend.target, l1Bytes, l2Bytes, prefersOneStream, hasSpareAdders };
  if (random.chance(0.5)) return { ...backend, target };
  const run = (kernel, args, tiles, first = 0) =>
    random.shuffled(range(tiles, first)).every((tile) => backend.run(kernel, args, 1, tile));
  const runInTurn = (calls, tiles) => calls.every(({ kernel, args }) => run(kernel, args, tiles));
  return { ...backend, target, threads: random.pick([2, 3, 4, 7, 16]), run, runInTurn };
}

export async function runCase(seed) {
  const random = seededRandom(seed);
  const drawn = drawCase(random);
  const plan = planRuns(drawn, random);
  const collects = random.chance(0.04);
  const seen = [];
  for (const name of TESTED_BACKENDS) {
    const threads = random.int(1, 2);
    const isDisguised = random.chance(drawn.style === 'network' ? 0.7 : 0.3);
    // How often these are drawn from depends on timing.
    const [forTiles, forBlocks, forRuns] = range(3).map(() => seededRandom(random.int(0, 2 ** 31)));
    const real = backendOf(name, threads);
    const backend = withGuardPages(isDisguised ? disguised(real, forTiles) : real, forBlocks);
    try {
      const { steps } = await checkRuns(plan, backend, forRuns, collects);
      seen.push(...steps);
    } catch (cause) {
      assert.fail(new Error(`${name}, ${backend.threads} threads: ${cause.message}\n${drawn.recipe}`, { cause }));
    } finally {
      backend.retire();
    }
  }
  if (plan.runs.some(({ failure }) => failure)) return 'answered, and refused a bad feed';
  if (seen.some(({ kind }) => /^\d+ bands of/.test(kind))) return 'answered in bands';
  return seen.some(({ compiled }) => compiled) ? 'answered' : 'answered without compiled code';
}
