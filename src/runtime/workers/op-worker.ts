// The script of each thread that computes long plain ops for asynchronous runs.
import '../../ops/index.js';
import { serveWorker } from '../../platform/workers.js';
import { serveOps } from './serve.js';

serveWorker((_, parent) => serveOps(parent));
