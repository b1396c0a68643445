// The bundle for Node, in dist/bundle/.
import { build } from 'esbuild';
import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { deferredCode } from './deferred.mjs';
import { embeddedWorkers } from './embedded-workers.mjs';
import { manifest, PUBLIC_ENTRIES } from './entries.mjs';
import { writeNotices } from './notices.mjs';

const OUTPUT = 'dist/bundle';

const COMMON = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  legalComments: 'none',
  metafile: true,
  logLevel: 'warning',
};

/** gRPC loads on demand. As a chunk it would share the protobuf library, and so split what every start loads. */
const grpcApart = {
  name: 'grpc-apart',
  setup: (build) => build.onResolve({ filter: /platform\/grpc\.js$/ }, () => ({ path: './grpc.js', external: true })),
};

const bundleGrpc = () => build({ ...COMMON, entryPoints: ['dist/platform/grpc.js'], outdir: OUTPUT, format: 'esm' });

const ENTRIES = { ...PUBLIC_ENTRIES, cli: 'dist/cli/main.js' };

/** Where every entry point imports the main one, what that needs is one chunk, which loads sooner than a dozen. */
const oneChunk = {
  name: 'one-chunk',
  setup(build) {
    const [main, ...paths] = [ENTRIES.index, ...Object.values(ENTRIES)].map((path) => resolve(path));
    build.onLoad({ filter: /\.js$/ }, ({ path }) =>
      path !== main && paths.includes(path)
        ? { contents: `${readFileSync(path)}\nimport ${JSON.stringify(main)};` }
        : undefined,
    );
  },
};

export async function bundleForNode() {
  rmSync(OUTPUT, { recursive: true, force: true });
  const inputs = {};
  const options = {
    ...COMMON,
    entryPoints: ENTRIES,
    outdir: OUTPUT,
    format: 'esm',
    // Names are kept, for stack traces and profiles.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 500,
    // What every start needs is bundled. What is loaded on demand stays a dependency.
    external: ['#re2', ...Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })],
  };
  const deferred = await deferredCode({ ...options, plugins: [grpcApart] });
  const { metafile } = await build({
    ...options,
    splitting: true,
    plugins: [
      grpcApart,
      oneChunk,
      deferred.plugin,
      embeddedWorkers({ ...COMMON, conditions: ['module'] }, (built) => Object.assign(inputs, built.inputs)),
    ],
  });
  chmodSync(join(OUTPUT, 'cli.js'), 0o755);
  const grpc = await bundleGrpc();
  writeNotices(OUTPUT, { inputs: { ...inputs, ...deferred.inputs, ...metafile.inputs, ...grpc.metafile.inputs } });
}
