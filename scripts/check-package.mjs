// Installs the packed tarball outside the checkout, and checks that the library, its types and the command work there.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'millrace-package-'));
const run = (command, ...args) =>
  execFileSync(command, args, { cwd: folder, stdio: ['ignore', 'pipe', 'inherit'], encoding: 'utf8' });

const entries = Object.keys(JSON.parse(readFileSync(inProject('package.json'), 'utf8')).exports);
const model = inProject('examples/digits/model');
const consumer = `${entries.map((entry, i) => `import * as entry${i} from 'millrace${entry.slice(1)}';`).join('\n')}
const { signatures } = await entry0.loadSavedModel(${JSON.stringify(model)});
const { probabilities } = signatures.serving_default({ pixels: entry0.zeros([64, 28, 28, 1], { dtype: 'uint8' }) });
const matches = entry0.ops.regexFullMatch('oak', 'o.*').toJS();
if (probabilities.shape[1] !== 10 || !matches) throw new Error('a wrong answer');
console.log(${entries.map((_, i) => `Object.keys(entry${i}).length`).join(' + ')}, 'names are exported');
`;

try {
  const [{ filename }] = JSON.parse(run('npm', 'pack', '--json', '--ignore-scripts', inProject('')));
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  writeFileSync(join(folder, 'consumer.ts'), consumer);
  for (const omitted of [['--omit=optional'], []]) {
    run('npm', 'install', '--ignore-scripts', ...omitted, `./${filename}`);
    const strict = ['--strict', '--module', 'nodenext', '--target', 'esnext'];
    process.stdout.write(run(process.execPath, inProject('node_modules/typescript/bin/tsc'), ...strict, 'consumer.ts'));
    process.stdout.write(run(process.execPath, 'consumer.js'));
    run(join(folder, 'node_modules/.bin/millrace'), 'inspect', model);
  }
} catch (error) {
  console.error(error.stdout || error.message);
  process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true });
}
