// A file's own text, short enough for a message.
const [MAX_ITEMS, MAX_LENGTH] = [20, 60];

export const excerpt = (text: string): string =>
  `'${text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH)}...` : text}'`;

export const listed = (items: readonly string[]): string =>
  items.slice(0, MAX_ITEMS).map(excerpt).join(', ') +
  (items.length > MAX_ITEMS ? ` and ${items.length - MAX_ITEMS} more` : '');
