// The bundle for Node, in dist/bundle/.
import { build } from 'esbuild';
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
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

const bundleGrpc = () =>
  build({
    entryPoints: ['dist/platform/grpc.js'],
    outdir: OUTPUT,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    legalComments: 'none',
    metafile: true,
  });

export async function bundleForNode() {
  rmSync(OUTPUT, { recursive: true, force: true });
  const inputs = {};
  const { metafile } = await build({
    ...COMMON,
    entryPoints: { ...PUBLIC_ENTRIES, cli: 'dist/cli/main.js' },
    outdir: OUTPUT,
    splitting: true,
    format: 'esm',
    // Names are kept, for stack traces and profiles.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 500,
    // What every start needs is bundled. What is loaded on demand stays a dependency.
    external: ['#re2', ...Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })],
    plugins: [
      grpcApart,
      embeddedWorkers({ ...COMMON, conditions: ['module'] }, (built) => Object.assign(inputs, built.inputs)),
    ],
  });
  chmodSync(join(OUTPUT, 'cli.js'), 0o755);
  const grpc = await bundleGrpc();
  writeNotices(OUTPUT, { inputs: { ...inputs, ...metafile.inputs, ...grpc.metafile.inputs } });
}
