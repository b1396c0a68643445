// Puts the workers' scripts into the bundle for Node as text, so that they survive being bundled again into one file.
import { build } from 'esbuild';
import { WORKER_ENTRIES } from './entries.mjs';

const PREFIX = 'embedded:';

/** Takes the place of `platform/worker-api.js`. The large script is read only when it is needed. */
const WORKER_API = `
import source from '${PREFIX}worker';
export const workerScript = () => source;
export const largeWorkerScript = async () => (await import('${PREFIX}op-worker')).default;`;

/** `onBuilt` is given esbuild's account of each script. */
export const embeddedWorkers = (options, onBuilt) => ({
  name: 'embedded-workers',
  setup(bundler) {
    bundler.onLoad({ filter: /platform.worker-api\.js$/ }, () => ({ contents: WORKER_API }));
    bundler.onResolve({ filter: /^embedded:/ }, ({ path }) => ({ path: path.slice(PREFIX.length), namespace: PREFIX }));
    bundler.onLoad({ filter: /./, namespace: PREFIX }, async ({ path }) => {
      const { outputFiles, metafile } = await build({
        ...options,
        entryPoints: [WORKER_ENTRIES[path]],
        format: 'cjs',
        // `startWorker` declares it.
        define: { 'import.meta.url': 'parentLocation' },
        minify: true,
        write: false,
      });
      onBuilt(metafile);
      return { contents: outputFiles[0].text, loader: 'text' };
    });
  },
});
