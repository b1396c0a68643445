// Prints the footprint after some cycles, and after more: node --expose-gc main.js FOLDER closed|dropped WARM_UP CYCLES
import { once } from 'node:events';
import { prepareCycle } from './cycle.js';
import { collect, footprint } from './footprint.js';

/** The resident set keeps its peak, so the collector is not left to choose how many models pile up. */
const DROPPED_PER_COLLECTION = 25;

const [folder, ending, warmUp, cycles] = process.argv.slice(2);
const starting = [];
process.on('worker', (worker) => starting.push(once(worker, 'online')));
// Workers that are waited for do not keep the process alive.
const keepAlive = setInterval(() => {}, 1e6);
const cycle = await prepareCycle(folder, (model) => ending === 'closed' && model.close());

async function footprintAfter(count, hoped) {
  for (let n = 0; n < count; n++) {
    await cycle(n);
    if (ending === 'dropped' && n % DROPPED_PER_COLLECTION === DROPPED_PER_COLLECTION - 1) await collect();
  }
  await Promise.all(starting.splice(0));
  return footprint(hoped);
}

const before = await footprintAfter(+warmUp);
console.log(JSON.stringify({ before, after: await footprintAfter(+cycles, before) }));
clearInterval(keepAlive);
