import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const SCRIPT = fileURLToPath(new URL('../../scripts/check-layers.mjs', import.meta.url));

function check(t, files) {
  const root = mkdtempSync(join(tmpdir(), 'millrace-layers-'));
  t.after(() => rmSync(root, { recursive: true }));
  for (const [name, source] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), source);
  }
  const { status, stdout } = spawnSync(process.execPath, [SCRIPT, root], { encoding: 'utf8' });
  return { status, lines: stdout.replaceAll('\\', '/').trim().split(/\r?\n/).sort() };
}

test('imports of the same layer or a row above pass', (t) => {
  const files = {
    'ops/math/a.ts': "import '../../core/a.js'; import '../b.js'; import 'fflate'; // import '../../cli/a.js';",
    'platform/a.ts': "import 'node:fs';",
    'index.ts': "export * from './eager/a.js';",
  };
  assert.deepEqual(check(t, files), { status: 0, lines: ['Imports go one way in 3 files.'] });
});

test('each fault is named', (t) => {
  const files = {
    'core/up.ts': "import type { A } from '../kernel/a.js';",
    'core/later.ts': "await import('../index.js');",
    'core/node.ts': "import 'node:fs';",
    'core/bare.ts': "import 'fs';",
    'core/out.ts': "import '../../tests/a.js';",
    'eager/across.ts': "export * from '../session/a.js';",
    'utils/a.ts': '',
  };
  assert.deepEqual(check(t, files), {
    status: 1,
    lines: [
      'core/bare.ts: fs belongs in platform/',
      'core/later.ts: core may not import entry points',
      'core/node.ts: node:fs belongs in platform/',
      'core/out.ts: core may not import ..',
      'core/up.ts: core may not import kernel',
      'eager/across.ts: eager may not import session',
      'utils/a.ts: utils/ is not a layer',
    ],
  });
});
