// A TypeScript transformer that keeps V8 from inlining the named functions that read and compile a model.
//
// They are hot for a tenth of a second. Inlining them doubles the optimiser's work, whose threads then take the cores from
// a model's first call, and it makes later compilations no quicker. V8's flags would act on the whole process. But it
// never inlines a long function, so each of these gets a statement that is short to parse, long in bytecode, and never runs.
import ts from 'typescript';

const { factory: f } = ts;

/** What a compiled model's runs go through is not among them. */
const STARTING_CODE = [
  /\/src\/codegen\/(builder|kernels\/|machine\/|x86\/|arm\/)/,
  /\/src\/compiler\/(primitives\/|lowering\/(evaluator|operand))/,
  /\/src\/compiler\/clusters\/(eligibility|inline|partition|stretches)/,
  /\/src\/compiler\/program\/(calls|chains\/|fusion|memory-plan|placement|step)/,
  /\/src\/(graph\/(binding|graph|instantiate|library|operation|order)|proto\/node-reader)/,
];
/** Skipping one takes about 30 bytes, and V8 inlines up to 460. */
const SKIPPED_ELEMENTS = 14;

const never = () => f.createIdentifier('$never');

/** Starts it with `if ($never) [, , , $never] = $never`. */
function padded(body) {
  const skipped = Array.from({ length: SKIPPED_ELEMENTS }, () => f.createOmittedExpression());
  const assignment = f.createAssignment(f.createArrayLiteralExpression([...skipped, never()]), never());
  const statements = ts.isBlock(body) ? body.statements : [f.createReturnStatement(body)];
  return f.createBlock([f.createIfStatement(never(), f.createExpressionStatement(assignment)), ...statements], true);
}

function isNamedFunction(node) {
  if (ts.isArrowFunction(node)) return ts.getOriginalNode(node).parent?.kind === ts.SyntaxKind.VariableDeclaration;
  return (ts.isFunctionDeclaration(node) || ts.isMethodDeclaration(node)) && !node.asteriskToken;
}

export const keepApart = () => (context) => (file) => {
  if (!STARTING_CODE.some((pattern) => pattern.test(`/${file.fileName}`))) return file;
  function visit(node) {
    const body = isNamedFunction(node) && node.body;
    return ts.visitEachChild(node, (child) => (child === body ? padded(visit(child)) : visit(child)), context);
  }
  const declaration = f.createVariableStatement(undefined, [f.createVariableDeclaration(never())]);
  return f.updateSourceFile(file, [declaration, ...visit(file).statements]);
};
