// Installs the package outside the checkout, from its tarball and from a git URL, and uses it there as a user would.
// It expects the package to be built.
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inProject, npm, run, scratch } from './package/commands.mjs';
import { checkRuns, checkTypes } from './package/consumer.mjs';

const MOST_INSTALLED_BYTES = 20e6;

function bytesIn(folder) {
  const entries = readdirSync(folder, { recursive: true }).map((name) => statSync(join(folder, name)));
  return entries.reduce((sum, entry) => sum + (entry.isFile() ? entry.size : 0), 0);
}

/** Gives a new project that depends on `source`, after running a model in it. */
function install(name, source, ...flags) {
  console.log(`\nInstalled from ${[name, ...flags].join(' ')}:`);
  const project = join(scratch, name + flags.join(''));
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  npm(project, 'install', '--prefer-offline', '--no-audit', '--no-fund', ...flags, source);
  const bytes = bytesIn(join(project, 'node_modules'));
  console.log(`  ${(bytes / 1e6).toFixed(1)} MB, with its dependencies`);
  assert.ok(bytes < MOST_INSTALLED_BYTES, 'the install is too large');
  const hasKoffi = readdirSync(join(project, 'node_modules')).includes('koffi');
  assert.equal(hasKoffi, !flags.includes('--omit=optional'));
  checkRuns(project, { hasKoffi });
  return project;
}

/** The URL of a repository with the checkout's files as they are now, committed or not. */
function gitUrl() {
  const repository = join(scratch, 'millrace.git');
  const git = (...args) => run(inProject(''), 'git', `--git-dir=${repository}`, '--work-tree=.', ...args);
  run(scratch, 'git', 'init', '--quiet', '--bare', repository);
  git('add', '--all');
  git('-c', 'user.name=check', '-c', 'user.email=', '-c', 'commit.gpgsign=false', 'commit', '--quiet', '-m', 'Check');
  return `git+${pathToFileURL(repository)}`;
}

const [{ filename }] = JSON.parse(npm(scratch, 'pack', '--json', '--ignore-scripts', inProject('')));
const tarball = join(scratch, filename);
const tool = (...args) => console.log(npm(inProject(''), 'exec', '--no', '--', ...args));
tool('publint', 'run', tarball, '--strict', '--level', 'warning');
tool(
  'attw',
  tarball,
  '--profile',
  'esm-only',
  '--format',
  'ascii',
  '--no-summary',
  '--no-color',
  '--no-definitely-typed',
);

checkTypes(install('tarball', tarball));
install('tarball', tarball, '--ignore-scripts');
install('tarball', tarball, '--omit=optional');
checkTypes(install('git', gitUrl()));
