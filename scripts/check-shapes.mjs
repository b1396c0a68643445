// Checks shape inference on a folder of recorded op cases: it must fit their outputs and, when TF_PYTHON names a
// Python that has TensorFlow, know all that TensorFlow's inference does, on partial shapes too.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findImplementation } from '../dist/kernel/registry.js';
import { differencesIn, readCases, shapeDifference } from '../tests/support/op-cases.js';

const SHOWN_FOR_EACH_OP = 3;

const [corpus, pattern = ''] = process.argv.slice(2);
if (!corpus) {
  console.error('Usage: node scripts/check-shapes.mjs CONFORMANCE_DIR [REGEX of op names]');
  process.exit(2);
}
const files = readdirSync(join(corpus, 'ops')).filter((file) => {
  const [op] = file.split('.');
  return new RegExp(pattern).test(op) && findImplementation(op);
});

const scratch = mkdtempSync(join(tmpdir(), 'millrace-shapes-'));
try {
  const python = process.env.TF_PYTHON;
  if (python) {
    const script = fileURLToPath(new URL('fixtures/infer_shapes.py', import.meta.url));
    execFileSync(python, [script, scratch, ...files.map((file) => join(corpus, 'ops', file))], { stdio: 'inherit' });
  }
  let [total, failed] = [0, 0];
  for (const file of files) {
    const cases = readCases(join(python ? scratch : join(corpus, 'ops'), file));
    const differences = differencesIn(cases, [shapeDifference]);
    for (const difference of differences.slice(0, SHOWN_FOR_EACH_OP)) console.log(difference);
    total += cases.length;
    failed += differences.length;
  }
  console.log(`Shape inference holds in ${total - failed} of ${total} cases of ${files.length} ops.`);
  process.exitCode = failed || !total ? 1 : 0;
} finally {
  rmSync(scratch, { recursive: true });
}
