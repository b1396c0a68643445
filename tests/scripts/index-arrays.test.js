// The build's transformer must not change what a program does.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runInThisContext } from 'node:vm';
import ts from 'typescript';
import { indexArrays } from '../../scripts/index-arrays.mjs';

function compiled(path, body, isTransformed) {
  const options = { target: ts.ScriptTarget.ES2022, lib: ['lib.es2022.d.ts'], types: [] };
  const host = ts.createCompilerHost(options);
  const source = `(() => { const log: unknown[] = []; ${body}; return log; })()`;
  const { readFile } = host;
  host.readFile = (name) => (name === path ? source : readFile(name));
  const program = ts.createProgram([path], options, host);
  const before = isTransformed ? [indexArrays(program.getTypeChecker())] : [];
  let code;
  program.emit(undefined, (_, text) => (code = text), undefined, false, { before });
  return code;
}

const PROGRAM = `
  const queue = [1];
  for (const n of queue) if (n < 4) queue.push(n + 1);
  let replaced = [5, 6];
  for (const n of replaced) { replaced = []; log.push(n); }
  const readers: (() => number[])[] = [];
  for (const [i, n] of queue.entries()) readers.push(() => [i, n]);
  outer: for (const a of queue) for (const b of queue) { if (b > a) continue outer; log.push(a * b); }
  for (const [key, value] of new Map([[1, 2]]).entries()) log.push(key, value);
  const [first, , third = 9, [inner] = [8]] = [1, 2] as [number, number, number?, [number]?];
  const [head, ...rest] = queue;
  const [x, y] = [log.push('x'), log.push('y')];
  log.push(queue, readers.map((read) => read()), first, third, inner, head, rest, x, y)`;

for (const path of ['src/compiler/sample.ts', 'src/model/sample.ts']) {
  test(`loops and destructuring in ${path} do what they did`, () => {
    const [plain, indexed] = [false, true].map((isTransformed) => compiled(path, PROGRAM, isTransformed));
    assert.doesNotMatch(indexed, / of queue/);
    assert.deepEqual(runInThisContext(indexed), runInThisContext(plain));
  });
}

test("a caller's iterable is still iterated over where its type says array, and anything else is refused", () => {
  const loopOver = (value) =>
    runInThisContext(
      compiled('src/model/sample.ts', `for (const n of ${value} as unknown as number[]) log.push(n)`, true),
    );
  assert.deepEqual(loopOver('new Set([1, 2])'), [1, 2]);
  assert.throws(() => loopOver('{ length: 0 }'), TypeError);
});
