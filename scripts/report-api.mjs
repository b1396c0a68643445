// Compares the built package's types with the report in api/, and fails if they differ.
//   node scripts/report-api.mjs [--update]
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { PUBLIC_ENTRIES } from './bundle/entries.mjs';

const { update } = parseArgs({ options: { update: { type: 'boolean', default: false } } }).values;

// The extractor takes one entry point. With each of ours as a namespace of it, a type that they share is listed once.
const scratch = mkdtempSync(resolve('dist/report-'));
const entry = join(scratch, 'entries.d.ts');
const namespaces = Object.keys(PUBLIC_ENTRIES).map((name) => `export * as ${name}Entry from '../${name}.js';\n`);
writeFileSync(entry, namespaces.join(''));

const config = ExtractorConfig.prepare({
  configObjectFullPath: undefined,
  packageJsonFullPath: resolve('package.json'),
  configObject: {
    projectFolder: resolve(),
    mainEntryPointFilePath: entry,
    newlineKind: 'lf',
    compiler: { overrideTsconfig: { extends: './tsconfig.json', include: [], files: [entry] } },
    apiReport: {
      enabled: true,
      reportFileName: 'millrace',
      reportFolder: resolve('api'),
      reportTempFolder: scratch,
      includeForgottenExports: true,
    },
    messages: {
      compilerMessageReporting: { default: { logLevel: 'error' } },
      extractorMessageReporting: {
        default: { logLevel: 'none' },
        'ae-forgotten-export': { logLevel: 'none', addToApiReportFile: true },
      },
      tsdocMessageReporting: { default: { logLevel: 'none' } },
    },
  },
});

try {
  const { succeeded, apiReportChanged } = Extractor.invoke(config, { localBuild: update, printApiReportDiff: !update });
  if (apiReportChanged && !update) console.error('The public API has changed. If you mean it to, run `npm run api`.');
  if (!succeeded) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
