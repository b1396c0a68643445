// Compares Millrace with real TensorFlow on ops whose shapes, attrs and dtypes are drawn at random.
import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { differencesIn, readCases } from '../../tests/support/op-cases.js';

const USAGE = `Usage: TF_PYTHON=... node scripts/differential/run.mjs [--seed N] [--count N] [--keep FILE] [FAMILY...]

TF_PYTHON  a Python that has TensorFlow 2.19
--seed     repeats an earlier run; a fresh one is drawn otherwise
--count    cases for each family (300)
--keep     where to leave the cases, as a .jsonl.gz file that tests/fixtures/ops/ can hold`;
const SHOWN_FOR_EACH_OP = 3;

const { values: options, positionals: families } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: 'string', default: String(randomInt(1e9)) },
    count: { type: 'string', default: '300' },
    keep: { type: 'string' },
    help: { type: 'boolean' },
  },
});
if (options.help || !process.env.TF_PYTHON) {
  console.error(USAGE);
  process.exit(options.help ? 0 : 2);
}

const scratch = mkdtempSync(join(tmpdir(), 'millrace-differential-'));
try {
  console.log(`Seed ${options.seed}`);
  const path = options.keep ?? join(scratch, 'cases.jsonl.gz');
  const script = fileURLToPath(new URL('draw.py', import.meta.url));
  execFileSync(process.env.TF_PYTHON, [script, path, options.seed, options.count, ...families], { stdio: 'inherit' });
  const cases = readCases(path);
  let failed = 0;
  for (const op of new Set(cases.map((opCase) => opCase.op))) {
    const differences = differencesIn(cases.filter((opCase) => opCase.op === op));
    for (const difference of differences.slice(0, SHOWN_FOR_EACH_OP)) console.log(difference);
    failed += differences.length;
  }
  console.log(`${failed} of ${cases.length} cases differ.`);
  process.exitCode = failed || !cases.length ? 1 : 0;
} finally {
  rmSync(scratch, { recursive: true });
}
