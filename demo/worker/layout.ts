import { Graph, layout } from '@dagrejs/dagre';
import { NODE_SIZE, type Drawing } from '../jobs.js';
import type { OutlineNode } from './outline.js';

/** The layout takes seconds past this. */
const MAX_NODES = 800;

export function layOut(outline: readonly OutlineNode[]): Drawing {
  const ids = new Map(outline.slice(0, MAX_NODES).map((node, index) => [node, String(index)]));
  const graph = new Graph().setGraph({ ranksep: 16, nodesep: 14, marginx: 14, marginy: 14 });
  for (const [node, id] of ids) {
    graph.setNode(id, { ...NODE_SIZE });
    for (const input of node.inputs) graph.setEdge(ids.get(input)!, id, {});
  }
  if (ids.size) layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    nodes: [...ids].map(([{ type, name, role }, id]) => ({
      type,
      name,
      role,
      x: graph.node(id).x,
      y: graph.node(id).y,
    })),
    edges: [...ids].flatMap(([node, id]) => node.inputs.map((input) => graph.edge(ids.get(input)!, id).points)),
    total: outline.length,
  };
}
