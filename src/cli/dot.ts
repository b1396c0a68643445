// A graph in Graphviz's DOT language.
import { ownValue } from '../core/records.js';
import type { Graph } from '../graph/graph.js';
import { functionAttrsOf } from '../graph/library.js';
import { parseTensorName, sourceOf } from '../graph/names.js';
import type { Operation } from '../graph/operation.js';
import type { NodeDef } from '../proto/generated/messages.js';
import { printable } from './text.js';

const FILLS: readonly (readonly [RegExp, string])[] = [
  [/^(Placeholder|argument$)/, '#cfe8cf'],
  [/^(Const|Variable|VariableV2|VarHandleOp|ReadVariableOp)$/, '#f2f2f2'],
];

/** Graphviz reads HTML entities even within quotes. */
const escaped = (text: string): string => printable(text).replace(/[\\"]/g, '\\$&').replaceAll('&', '&amp;');

interface Scope {
  readonly id: number;
  readonly nodes: readonly NodeDef[];
  /** The title and arguments of a function that is drawn in a box of its own. */
  readonly box?: { readonly title: string; readonly args: readonly string[] };
}

/** The first plain call of a function is drawn in place. Branches and loop bodies get a box each. */
export function graphToDot(graph: Graph, operations: readonly Operation[]): string {
  const { library } = graph;
  const scopes: Scope[] = [{ id: 0, nodes: operations.map(({ def }) => def) }];
  const scopeOf = new Map<string, Scope>();
  /** From an argument or a result of a function drawn in place to the tensor that it stands for. */
  const aliases = new Map<string, string>();
  const ids = new Map<string, string>();
  const edges: { from: string; to: string; style: string }[] = [];
  const lines: string[] = [];
  const tensorKey = (scope: Scope, input: string): string =>
    `${scope.id} ${sourceOf(input)}:${parseTensorName(input).index}`;

  function drawNode(scope: Scope, name: string, type: string): string {
    const id = `n${ids.size}`;
    ids.set(`${scope.id} ${name}`, id);
    const fill = FILLS.find(([pattern]) => pattern.test(type))?.[1];
    lines.push(`  ${id} [label="${escaped(type)}\\n${escaped(name)}"${fill ? `, fillcolor="${fill}"` : ''}];`);
    return id;
  }

  function open(callee: string, boxed: boolean): Scope {
    const args = library.definitionOf(callee).signature!.inputArg.map(({ name }) => name);
    const scope = {
      id: scopes.length,
      nodes: library.runningNodesOf(callee),
      box: boxed ? { title: callee, args } : undefined,
    };
    scopes.push(scope);
    scopeOf.set(callee, scope);
    return scope;
  }

  function drawInPlace(scope: Scope, call: NodeDef, callee: string): void {
    const inner = open(callee, false);
    const { signature, ret } = library.definitionOf(callee);
    signature!.inputArg.forEach(({ name }, i) =>
      aliases.set(tensorKey(inner, name), tensorKey(scope, call.input[i] ?? '')),
    );
    signature!.outputArg.forEach(({ name }, i) =>
      aliases.set(tensorKey(scope, `${call.name}:${i}`), tensorKey(inner, ownValue(ret, name) ?? '')),
    );
  }

  const calls: { from: string; to: Scope }[] = [];
  for (const scope of scopes) {
    if (scope.box) lines.push(`  subgraph cluster_${scope.id} {`, `  label="${escaped(scope.box.title)}";`);
    for (const name of scope.box?.args ?? []) drawNode(scope, name, 'argument');
    for (const node of scope.nodes) {
      const callees = functionAttrsOf(node)
        .map(({ callee }) => callee)
        .filter((callee) => library.has(callee));
      if (node.op.endsWith('PartitionedCall') && callees.length === 1 && !scopeOf.has(callees[0]) && !scope.box) {
        drawInPlace(scope, node, callees[0]);
      } else if (node.op !== 'NoOp' || !scope.id) {
        const id = drawNode(scope, node.name, node.op);
        for (const input of node.input)
          edges.push({ from: tensorKey(scope, input), to: id, style: input.startsWith('^') ? ' [style=dashed]' : '' });
        for (const callee of callees) calls.push({ from: id, to: scopeOf.get(callee) ?? open(callee, true) });
      }
    }
    if (scope.box) lines.push('  }');
  }

  for (const { from, to, style } of edges) {
    let source = from;
    for (let hops = 0; aliases.has(source) && hops <= aliases.size; hops++) source = aliases.get(source)!;
    const id = ids.get(source.slice(0, source.lastIndexOf(':')));
    if (id) lines.push(`  ${id} -> ${to}${style};`);
  }
  for (const { from, to } of calls) {
    const id = ids.get(`${to.id} ${to.box?.args[0] ?? to.nodes[0]?.name}`);
    if (id) lines.push(`  ${from} -> ${id} [style=dotted${to.box ? `, lhead=cluster_${to.id}` : ''}];`);
  }
  const defaults =
    '  node [shape=box, style="rounded,filled", fillcolor="#dbe9f6", fontname="Helvetica", fontsize=10];';
  return ['digraph model {', '  compound=true;', defaults, ...lines, '}'].join('\n');
}
