// A TypeScript transformer that indexes arrays where the source iterates over them.
//
// Until V8 has optimised a function, each `for…of` and each `[a, b] = …` makes an iterator and an object for every
// element, in several times the bytecode. A model's first call runs mostly such cold code.
import ts from 'typescript';

const { factory: f } = ts;

/** No value of a caller's reaches these folders unchecked, so there an array by its type is one. */
export const INNER_FOLDERS = /\/src\/(codegen|compiler)\//;

const isPlainTarget = (element) => ts.isBindingElement(element) && !element.dotDotDotToken && !element.initializer;
const binding = (name, value) => f.createVariableDeclaration(name, undefined, undefined, value);

/** Anything else that is passed for an array is still iterated over, or refused. */
function asArray(value) {
  const isArray = f.createPropertyAccessExpression(f.createIdentifier('Array'), 'isArray');
  const spread = f.createArrayLiteralExpression([f.createSpreadElement(value)]);
  return f.createLogicalOr(f.createCallExpression(isArray, undefined, [value]), f.createAssignment(value, spread));
}

export function isArrayAt(checker, node) {
  const isArray = (type) =>
    type.isUnion() ? type.types.every(isArray) : checker.isArrayType(type) || checker.isTupleType(type);
  return isArray(checker.getTypeAtLocation(node));
}

export const indexArrays = (checker) => (context) => (file) => {
  const isInner = INNER_FOLDERS.test(`/${file.fileName}`);
  const isArray = (node) => isArrayAt(checker, node);

  /** `[a, , b]` becomes `{ 0: a, 2: b }`. */
  function byIndex(pattern) {
    const { elements, parent } = pattern;
    if (elements.some((element) => element.dotDotDotToken)) return undefined;
    if (!isInner || !isArray(pattern) || !isArray(parent.initializer ?? pattern)) return undefined;
    const indexed = (element, i) =>
      f.createBindingElement(undefined, f.createNumericLiteral(i), visit(element.name), visit(element.initializer));
    return f.createObjectBindingPattern(
      elements.flatMap((element, i) => (ts.isOmittedExpression(element) ? [] : indexed(element, i))),
    );
  }

  /** `const [a, b] = [x, y]` becomes `const a = x, b = y`. */
  function oneByOne({ name, initializer }) {
    if (!ts.isArrayBindingPattern(name) || !initializer || !ts.isArrayLiteralExpression(initializer)) return undefined;
    const [targets, values] = [name.elements, initializer.elements];
    if (targets.length !== values.length || !targets.every(isPlainTarget)) return undefined;
    if (values.some((value) => ts.isSpreadElement(value) || ts.isOmittedExpression(value))) return undefined;
    return targets.map((target, i) => binding(visit(target.name), visit(values[i])));
  }

  /** For `x of array` and `[i, x] of array.entries()`. Like an iterator, it sees what is added on the way. */
  function countedLoop({ initializer, expression, statement, awaitModifier }) {
    if (awaitModifier || !ts.isVariableDeclarationList(initializer)) return undefined;
    const [{ name }] = initializer.declarations;
    const isPair = ts.isArrayBindingPattern(name) && name.elements.length === 2 && name.elements.every(isPlainTarget);
    const isNumbered = isPair && ts.isCallExpression(expression) && expression.expression.name?.text === 'entries';
    const source = isNumbered ? expression.expression.expression : expression;
    if (!isArray(source)) return undefined;
    const [i, array] = [f.createUniqueName('i'), f.createUniqueName('array')];
    const element = f.createElementAccessExpression(array, i);
    const bindings = isNumbered
      ? name.elements.map((target, which) => binding(visit(target.name), which ? element : i))
      : [binding(visit(name), element)];
    const zero = f.createNumericLiteral(0);
    const start = isInner ? zero : f.createComma(asArray(array), zero);
    const declarations = f.createVariableStatement(
      undefined,
      f.createVariableDeclarationList(bindings, initializer.flags),
    );
    return f.createForStatement(
      f.createVariableDeclarationList([binding(array, visit(source)), binding(i, start)], ts.NodeFlags.Let),
      f.createLessThan(i, f.createPropertyAccessExpression(array, 'length')),
      f.createPostfixIncrement(i),
      f.createBlock([declarations, visit(statement)], true),
    );
  }

  function rewrite(node) {
    if (ts.isArrayBindingPattern(node)) return byIndex(node);
    if (ts.isForOfStatement(node)) return countedLoop(node);
    return ts.isVariableDeclaration(node) ? oneByOne(node) : undefined;
  }

  const visit = (node) => node && (rewrite(node) ?? ts.visitEachChild(node, visit, context));
  return visit(file);
};
