// The build's transformers must not change what a program does.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { runInThisContext } from 'node:vm';
import ts from 'typescript';
import * as arrayCalls from '../../dist/core/array-calls.js';
import { callArrayMethods } from '../../scripts/call-array-methods.mjs';
import { indexArrays } from '../../scripts/index-arrays.mjs';
import { keepApart } from '../../scripts/keep-apart.mjs';
import { plainMembers } from '../../scripts/plain-members.mjs';

function compiled(path, body, ...transformers) {
  const options = { target: ts.ScriptTarget.ES2022, lib: ['lib.es2022.d.ts'], types: [] };
  const host = ts.createCompilerHost(options);
  const source = `(() => { const log: unknown[] = []; ${body}; return log; })()`;
  const { readFile } = host;
  host.readFile = (name) => (name === path ? source : readFile(name));
  const program = ts.createProgram([path], options, host);
  const before = transformers.map((make) => make(program.getTypeChecker()));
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
    const [plain, indexed] = [compiled(path, PROGRAM), compiled(path, PROGRAM, indexArrays)];
    assert.doesNotMatch(indexed, / of queue/);
    assert.deepEqual(runInThisContext(indexed), runInThisContext(plain));
  });
}

test("a caller's iterable is still iterated over where its type says array, and anything else is refused", () => {
  const loopOver = (value) =>
    runInThisContext(
      compiled('src/model/sample.ts', `for (const n of ${value} as unknown as number[]) log.push(n)`, indexArrays),
    );
  assert.deepEqual(loopOver('new Set([1, 2])'), [1, 2]);
  assert.throws(() => loopOver('{ length: 0 }'), TypeError);
});

test("private members become plain ones, and stay apart from public ones and from a subclass's", () => {
  const program = `
    class Base {
      #count = 1;
      count = 2;
      get #twice(): number { return 2 * this.#count; }
      *#both(other: Base) { yield this.#twice; yield other.#count++; }
      read() { return [...this.#both(this), this.count]; }
    }
    class Derived extends Base { #count = 5; own() { return this.#count; } }
    const derived = new Derived();
    log.push(derived.read(), derived.read(), derived.own())`;
  const [original, plain] = [[], [plainMembers]].map((used) => compiled('src/codegen/sample.ts', program, ...used));
  assert.doesNotMatch(plain, /#twice|#both/);
  assert.deepEqual(runInThisContext(plain), runInThisContext(original));
});

const FUNCTIONS = `
  const pairOf = (n: number, m = n + 1) => ({ n, m });
  function least() {}
  class Box { size = 3; scaled(by: number) { const own = () => this.size; return by * own(); } }
  least();
  log.push(pairOf(1), new Box().scaled(2), [1, 2].map((n) => -n), pairOf.name, pairOf.length)`;

test('functions that are kept from being inlined do what they did, and those that a run needs are left alone', () => {
  const [original, padded] = [[], [keepApart]].map((used) => compiled('src/graph/order.ts', FUNCTIONS, ...used));
  assert.equal(padded.match(/if \(\$never\)/g).length, 4);
  assert.deepEqual(runInThisContext(padded), runInThisContext(original));
  assert.equal(compiled('src/compiler/program/program.ts', FUNCTIONS, keepApart), original);
});

test('even an empty one is then too long for this engine to inline', () => {
  const outputOf = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8' });
  const [, limit] = outputOf('--v8-options').match(/default: --max-inlined-bytecode-size=(\d+)/);
  const code = compiled('src/graph/order.ts', FUNCTIONS, keepApart);
  const [, length] = outputOf('--print-bytecode', '--print-bytecode-filter=least', '-e', code).match(/length: (\d+)/);
  assert.ok(+length > +limit, `it has ${length} bytes, and up to ${limit} are inlined`);
});

test("calls of an array's methods do what they did, and those of other things are left alone", () => {
  const program = `
    const numbers = [3, 1, 2];
    const missing = undefined as number[] | undefined;
    numbers.forEach((n, i, all) => log.push(n, i, all.length));
    for (const n of numbers.filter((n) => n > 1)) log.push(numbers.map((m) => m * n).some((m) => m > 6));
    log.push(numbers.flatMap((n, i) => (n > 2 ? [[n], [i]] : n > 1 ? n : [])), missing?.map((n) => n));
    log.push(numbers.reduce((a, b) => a - b), numbers.reduce((a, b) => a - b, 0), numbers.every((n) => n > 1));
    log.push(numbers.find((n) => n < 3), numbers.findIndex((n) => n < 3), Uint8Array.of(200).map((n) => 2 * n))`;
  const path = 'src/compiler/program/sample.ts';
  const [plain, called] = [compiled(path, program), compiled(path, program, indexArrays, callArrayMethods)];
  const [imports] = called.match(/^import .*/m);
  assert.match(imports, /^import {.*arrayFlatMap.*} from "..\/..\/core\/array-calls.js"/);
  assert.doesNotMatch(called, /numbers\./);
  const run = runInThisContext(`({ ${Object.keys(arrayCalls)} }) => ${called.split(imports)[1]}`);
  assert.deepEqual(run(arrayCalls), runInThisContext(plain));
});
