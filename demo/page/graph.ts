// Draws a graph that has been laid out.
import { NODE_SIZE, type Drawing, type GraphNode, type Point } from '../jobs.js';
import { byId } from './dom.js';

const MAX_LABEL = 25;

function shape(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]): SVGElement {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** The end of a scoped name says the most. */
const shortened = (text: string, length = MAX_LABEL): string =>
  text.length > length ? `…${text.slice(1 - length)}` : text;

function box({ type, name, role, x, y }: GraphNode & Point): SVGElement {
  const { width, height } = NODE_SIZE;
  return shape(
    'g',
    { class: role, transform: `translate(${x} ${y})` },
    shape('title', {}, `${type}\n${name}`),
    shape('rect', { x: -width / 2, y: -height / 2, width, height, rx: 7 }),
    shape('text', { y: -2 }, shortened(type, 22)),
    shape('text', { y: 11 }, shortened(name)),
  );
}

/** A string is said in the drawing's place. */
export function showGraph(drawing: Drawing | string): void {
  const frame = byId('graph');
  frame.replaceChildren();
  if (typeof drawing === 'string') return byId('graph-facts').replaceChildren(drawing);
  const { width, height, nodes, edges, total } = drawing;
  const count = nodes.length < total ? `The first ${nodes.length} of ${total}` : total;
  byId('graph-facts').replaceChildren(`${count} nodes. The blue ones use variables.`);
  const lines = edges.map((points) => shape('path', { d: `M${points.map(({ x, y }) => `${x} ${y}`).join('L')}` }));
  frame.append(shape('svg', { width, height, role: 'img', 'aria-label': 'The graph' }, ...lines, ...nodes.map(box)));
  frame.scrollTo((nodes[0]?.x ?? 0) - frame.clientWidth / 2, 0);
}
