// A pool's worker that throws, either as it starts or in every tile.
import { serveTiles } from '../../dist/platform/thread-pool.js';

const fail = () => {
  throw new Error('out of order');
};

serveTiles((when) => (when === 'start' ? fail() : fail));
