// A TypeScript transformer that turns `#name` into `$name`, in the code that compiles a model.
//
// Until V8 has optimised a function, it looks a private field up like a computed key, and checks the receiver's class
// before each call of a private method. The type checker has kept them private already.
import ts from 'typescript';
import { INNER_FOLDERS } from './index-arrays.mjs';

/** A class that extends another keeps its own, which might have the same names. */
const inherits = ({ heritageClauses }) => heritageClauses?.some(({ token }) => token === ts.SyntaxKind.ExtendsKeyword);

export const plainMembers = () => (context) => (file) => {
  function visit(node) {
    if (ts.isClassLike(node) && inherits(node)) return node;
    if (ts.isPrivateIdentifier(node)) return ts.factory.createIdentifier(`$${node.text.slice(1)}`);
    return ts.visitEachChild(node, visit, context);
  }
  return INNER_FOLDERS.test(`/${file.fileName}`) ? visit(file) : file;
};
