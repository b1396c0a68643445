// Builds the page's elements. Strings only ever become text nodes, so a name from a model cannot be markup.
import type { Port } from '../jobs.js';

export const byId = <E extends HTMLElement = HTMLElement>(id: string): E => document.getElementById(id) as E;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = '',
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A port's name, and its dtype and shape. */
export function portLabel([name, { dtype, shape }]: Port): [HTMLElement, HTMLElement] {
  const sizes = shape ? `[${shape.map((size) => (size < 0 ? '?' : size)).join(', ')}]` : 'of any shape';
  return [element('span', 'name', name), element('span', 'spec', `${dtype} ${sizes}`)];
}

export function bar(share: number): HTMLElement {
  const filled = element('div');
  filled.style.width = `${100 * Math.max(0, Math.min(1, share))}%`;
  return element('div', 'bar', filled);
}

/** Without an error, hides the last one. */
export function showError(id: string, error?: unknown): void {
  Object.assign(byId(id), { hidden: !error, textContent: (error as Error | undefined)?.message ?? '' });
}
