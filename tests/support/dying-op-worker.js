// A worker for plain ops that dies when it is asked for `Neg`.
import '../../dist/ops/index.js';
import { serveWorker } from '../../dist/platform/workers.js';
import { serveOps } from '../../dist/runtime/workers/serve.js';

serveWorker((_, parent) => {
  parent.onMessage(({ type }) => type === 'Neg' && process.exit(3));
  serveOps(parent);
});
