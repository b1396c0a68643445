// A TypeScript transformer that turns `array.map(f)` into `arrayMap(array, f)`, and likewise for the other methods that
// take a function, in the code that compiles a model.
//
// V8 inlines such a method and its function when it optimises the caller. In code that runs for a fraction of a second
// that never pays, and the threads that do it take the cores from a model's first call.
import { posix } from 'node:path';
import ts from 'typescript';
import { INNER_FOLDERS, isArrayAt } from './index-arrays.mjs';

const { factory: f } = ts;

const METHODS = new Set(['every', 'filter', 'find', 'findIndex', 'flatMap', 'forEach', 'map', 'reduce', 'some']);

function importOf(names, fileName) {
  const source = fileName.slice(0, `/${fileName}`.match(INNER_FOLDERS).index) + 'src';
  const path = posix.relative(posix.dirname(fileName), `${source}/core/array-calls.js`);
  const specifiers = [...names].map((name) => f.createImportSpecifier(false, undefined, f.createIdentifier(name)));
  const clause = f.createImportClause(undefined, undefined, f.createNamedImports(specifiers));
  return f.createImportDeclaration(undefined, clause, f.createStringLiteral(path));
}

export const callArrayMethods = (checker) => (context) => (file) => {
  if (!INNER_FOLDERS.test(`/${file.fileName}`)) return file;
  const used = new Set();

  function rewrite(node) {
    if (!ts.isCallExpression(node) || ts.isOptionalChain(node) || !ts.isPropertyAccessExpression(node.expression))
      return undefined;
    const { expression: array, name } = node.expression;
    if (!METHODS.has(name.text) || !isArrayAt(checker, ts.getOriginalNode(array))) return undefined;
    const helper = `array${name.text[0].toUpperCase()}${name.text.slice(1)}`;
    used.add(helper);
    return f.createCallExpression(f.createIdentifier(helper), undefined, [array, ...node.arguments].map(visit));
  }

  const visit = (node) => rewrite(node) ?? ts.visitEachChild(node, visit, context);
  const rewritten = visit(file);
  return used.size ? f.updateSourceFile(rewritten, [importOf(used, file.fileName), ...rewritten.statements]) : file;
};
